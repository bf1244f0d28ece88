#include "python_peers.h"

#include <fstream>

namespace lull::bench {

namespace fs = std::filesystem;

PythonPeers::PythonPeers(const std::string& python, const fs::path& package,
                         std::string_view target, bool is_binding)
    : is_binding_(is_binding), start_([python, package, is_binding, is_avx2 = target == "avx2"] {
        // PyTorch allocates its results. This lets a peer reuse warm pages, as if they were
        // preallocated.
        if (!is_binding)
          setenv("GLIBC_TUNABLES",
                 "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184", 1);
        const char* others = std::getenv("PYTHONPATH");
        setenv(
            "PYTHONPATH",
            (package.parent_path().string() + (others != nullptr ? std::string(":") + others : ""))
                .c_str(),
            1);
        if (is_avx2) {
          setenv("ATEN_CPU_CAPABILITY", "avx2", 1);
          setenv("MKL_ENABLE_INSTRUCTIONS", "AVX2", 1);
        }
        harness::execute({python, "-m", package.filename()});
      }) {
  std::string pattern = fs::temp_directory_path() / "lull-bench-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
  directory_ = pattern;
}

PythonPeers::~PythonPeers() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

nlohmann::json PythonPeers::ask(const nlohmann::json& request) {
  constexpr double kSeconds = 900;
  if (!process_) process_.emplace(start_, /*with_errors=*/false);
  try {
    return nlohmann::json::parse(process_->ask(request.dump(), kSeconds));
  } catch (const harness::ProcessError& error) {
    throw std::runtime_error(std::string("the Python peers ") + error.what());
  }
}

std::vector<Contender> PythonPeers::open(const Row& row) {
  // The process keeps growing with the weights that it has packed, so it starts afresh now and
  // then.
  constexpr std::size_t kMostHeld = std::size_t{1} << 30U;
  const Call& call = row.problem().call;
  if (bytes_held_ > kMostHeld) {
    process_.reset();
    bytes_held_ = 0;
  }
  if (call.is_product() && call.phase == Phase::forward) bytes_held_ += row.bytes();

  const auto hand_over = [&](const std::map<std::string, harness::Array>& arrays) {
    nlohmann::json files;
    for (const auto& [name, array] : arrays) {
      const fs::path file = directory_ / name;
      std::ofstream(file, std::ios::binary)
          .write(reinterpret_cast<const char*>(array.bytes().data()), std::ssize(array.bytes()));
      files[name] = {{"file", file},
                     {"shape", array.shape()},
                     {"row_stride", array.row_stride()},
                     {"dtype", detail::name_of(array.dtype())}};
    }
    return files;
  };
  const nlohmann::json names =
      ask({{"task", "open"},
           {"op", detail::name_of(call.op)},
           {"phase", detail::name_of(call.phase)},
           {"activation", call.activation},
           {"channels_first", call.layout == Layout::channels_first},
           {"weights", call.is_product() ? detail::name_of(call.weights) : ""},
           {"groups", call.groups},
           {"is_binding", is_binding_},
           {"threads", row.threads},
           {"copies", row.copies.size()},
           {"tolerance", peer_tolerance(call)},
           {"device", call.memory == harness::Memory::cuda ? "cuda" : "cpu"},
           {"inputs", hand_over(row.problem().inputs)},
           {"outputs", hand_over(row.problem().outputs)}});
  std::vector<Contender> peers;
  for (const nlohmann::json& name : names) {
    peers.push_back({name, [this, name](std::int64_t calls) -> double {
                       return ask({{"task", "time"}, {"peer", name}, {"calls", calls}});
                     }});
  }
  return peers;
}

}  // namespace lull::bench
