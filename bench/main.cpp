// lull-bench: times Lull beside its peers and the machine's limits, row by row.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <regex>

#include "lull/openmp.h"
#include "machine_limits.h"
#include "onednn_peer.h"
#include "python_peers.h"
#include "race.h"
#include "report.h"
#include "workloads.h"

namespace lull::bench {
namespace {

struct Options {
  std::filesystem::path workload = LULL_BENCH_DIR "/workloads.csv";
  std::string filter, json, python, target;
  std::vector<int> threads;
  int repetitions = 7;
};

void succeed(const Status& status) {
  if (!status) throw std::runtime_error(status.message());
}

/// One-row products also run with more weights than the cache holds, as they do in a whole model.
std::vector<int> copy_counts(const Call& call) {
  if (!call.is_product() || call.shape[0] != 1 || call.phase != Phase::forward) return {1};
  const long cache = std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), 32L << 20U);
  const auto bytes = call.shape[1] * call.shape[2] * detail::sides_of(call.op) * static_cast<long>(size_of(call.dtype));
  const auto copies = static_cast<int>(std::min(3 * cache / bytes + 1, 64L));
  return copies > 1 ? std::vector{1, copies} : std::vector{1};
}

double spread(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const std::size_t quarter = seconds.size() / 4;
  return (seconds[seconds.size() - 1 - quarter] - seconds[quarter]) / harness::median(seconds) / 2;
}

class Bench {
 public:
  explicit Bench(Options options) : options_(std::move(options)) {
    if (options_.target.empty()) options_.target = Context().targets().at(0);
    // Matrix units that Lull does not use stay off for the peers, unless the user says otherwise.
    setenv("ONEDNN_MAX_CPU_ISA", options_.target == "avx2" ? "AVX2" : "AVX512_CORE_FP16", /*overwrite=*/0);
    if (!options_.python.empty()) python_.emplace(options_.python, LULL_BENCH_DIR "/peers", options_.target);
    if (options_.threads.empty()) options_.threads = {1, harness::core_count()};
    options_.threads.erase(std::ranges::unique(options_.threads).begin(), options_.threads.end());
  }

  void run() {
    const std::regex filter(options_.filter);
    const auto workloads = harness::read_workloads(options_.workload);
    const std::string peers = onednn_version() + (python_ ? ", " + python_->versions() : "");
    fmt::print("Lull on {}, beside {}\n\n", options_.target, peers);
    print_header();

    std::vector<Result> results;
    nlohmann::json record{{"target", options_.target}, {"peers", peers}};
    for (const auto& [name, call] : workloads) {
      const std::string text = fmt::format("{} {} {} {} {}", name, detail::name_of(call.op), call.activation,
                                           detail::name_of(call.phase), call.shape_text());
      if (!std::regex_search(text, filter)) continue;
      for (const int copies : copy_counts(call)) {
        Row row = make_row(copies > 1 ? name + "/cold" : name, call, copies);
        for (const int threads : options_.threads) {
          row.threads = threads;
          print_row(results.emplace_back(measure(row)));
          record["rows"].push_back(to_json(results.back()));
          save(record);
        }
      }
    }
    if (results.empty()) throw std::runtime_error(fmt::format("no row matches '{}'", options_.filter));
    print_summary(results);
  }

 private:
  static Row make_row(const std::string& name, const Call& call, int copies) {
    Row row{name, 1, {}};
    for (int i = 0; i < copies; ++i) {
      Problem& problem = *row.copies.emplace_back(Problem::make(call));
      // The peers' formulas divide by β, so keep it away from 0.
      if (problem.inputs.contains("beta")) problem["beta"].fill(1, 0.5, 1.5);
    }
    return row;
  }

  Result measure(const Row& row) {
    Context context(openmp(row.threads));
    succeed(context.limit_target(options_.target));
    std::vector<std::function<void()>> bodies;
    for (const auto& problem : row.copies) {
      if (const auto fault = problem->verify(context, 3e6)) throw std::runtime_error(*fault + " in " + problem->call.describe());
      bodies.emplace_back([&context, &problem = *problem] { succeed(problem.run(context)); });
    }

    std::vector<Contender> peers = onednn_peers(row);
    if (python_) std::ranges::move(python_->open(row), std::back_inserter(peers));
    const std::vector<Contender> probes = limit_probes(row, options_.target);
    std::vector<Contender> field{rotating("Lull", bodies)};
    field.insert(field.end(), peers.begin(), peers.end());
    field.insert(field.end(), probes.begin(), probes.end());
    const auto seconds = race(field, row.threads, options_.repetitions);

    Result result{row.name, row.problem().call, row.threads, harness::median(seconds.at("Lull")), spread(seconds.at("Lull")), 0, {}, {}};
    for (const Contender& peer : peers) result.peers[peer.name] = harness::median(seconds.at(peer.name));
    for (const Contender& probe : probes) result.probes[probe.name] = harness::median(seconds.at(probe.name));
    if (const auto fastest = result.fastest_peer()) result.noise += spread(seconds.at(fastest->first));
    result.limit = limit_from(result.probes);
    return result;
  }

  void save(const nlohmann::json& record) const {
    if (options_.json.empty()) return;
    std::ofstream file(options_.json);
    file << record.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n' << std::flush;
    if (!file) throw std::runtime_error("cannot write " + options_.json);
  }

  Options options_;
  std::optional<PythonPeers> python_;
};

}  // namespace
}  // namespace lull::bench

int main(int argc, char** argv) try {
  lull::bench::Options options;
  CLI::App app("Times Lull beside its peers and the machine's limits.", "lull-bench");
  app.add_option("--workload", options.workload, "A CSV file of shapes")->check(CLI::ExistingFile);
  app.add_option("--filter", options.filter, "A regular expression over 'name op activation pass shape'");
  app.add_option("--threads", options.threads, "Thread counts; the default is 1 and all")->delimiter(',')->check(CLI::Range(1, 1024));
  app.add_option("--repetitions", options.repetitions, "Per contender and row")->check(CLI::Range(1, 1000));
  app.add_option("--target", options.target, "One of the library's targets; the default is the best");
  app.add_option("--python", options.python, "A Python with torch, onnx and onnxruntime; without it, only oneDNN runs");
  app.add_option("--json", options.json, "Write every time to this file");
  CLI11_PARSE(app, argc, argv);
  lull::bench::Bench(options).run();
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "lull-bench: %s\n", error.what());
  return EXIT_FAILURE;
}
