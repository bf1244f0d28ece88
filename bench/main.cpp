// lull-bench: times Lull beside its peers and the machine's limits, row by row.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <regex>

#include "core/machine.h"
#include "platform.h"
#include "python_peers.h"
#include "race.h"
#include "report.h"
#include "support/files.h"
#include "workloads/workloads.h"

namespace lull::bench {
namespace {

struct Options {
  std::filesystem::path workload;
  std::string filter, json, python, target;
  std::vector<std::string> types;
  std::vector<int> threads;
  int repetitions = 5;
  bool is_binding = false, has_summary = true;
  std::pair<int, int> part{0, 1};
};

using harness::data_path;

std::int64_t last_level_cache() {
  return std::clamp<std::int64_t>(detail::Machine::detect(1).l3_bytes, 32 << 20, 128 << 20);
}

/// One-row products also run with more weights than the cache holds, as they do in a whole model.
std::vector<int> copy_counts(const Call& call) {
  if (!call.is_product() || call.shape[0] != 1 || call.phase != Phase::forward) return {1};
  const long cache = call.memory == harness::Memory::cuda ? 64L << 20U : last_level_cache();
  const auto bytes = call.shape[1] * call.shape[2] * detail::sides_of(call.op) *
                     static_cast<long>(size_of(call.type_of_weights()));
  const auto copies = static_cast<int>(std::min(3 * cache / bytes + 1, 64L));
  return bytes < 2 * cache ? std::vector{1, copies} : std::vector{1};
}

double spread(std::vector<double> seconds) {
  std::ranges::sort(seconds);
  const std::size_t quarter = seconds.size() / 4;
  return (seconds[seconds.size() - 1 - quarter] - seconds[quarter]) / harness::median(seconds) / 2;
}

class Bench {
 public:
  explicit Bench(Options options)
      : options_(std::move(options)), platform_(open_platform(options_.target)) {
    if (!options_.python.empty())
      python_.emplace(options_.python, data_path("peers"), platform_.target, options_.is_binding);
    if (options_.threads.empty()) options_.threads = platform_.threads;
    if (options_.workload.empty())
      options_.workload =
          data_path(platform_.target == "cuda" ? "workloads-cuda.csv" : "workloads.csv");
  }

  void run() {
    const std::regex filter(options_.filter);
    if (!options_.json.empty()) harness::refuse_to_overwrite(options_.json, is_record);
    const auto workloads =
        harness::in_each_type(harness::read_workloads(options_.workload), options_.types);
    const std::string peers = platform_.description + (python_ ? ", " + python_->versions() : "");
    fmt::print("Lull for {} on {}\n\n", platform_.target, peers);
    print_header();

    std::vector<Result> results;
    nlohmann::json record{{"target", platform_.target}, {"setting", peers}};
    int matched = 0;
    for (auto [name, call, count, own_threads] : workloads) {
      call.memory = platform_.memory;
      const std::string text =
          fmt::format("{} {} {} {} {} {}", name, detail::name_of(call.op), call.activation,
                      detail::name_of(call.phase), call.type_text(), call.shape_text());
      if (!std::regex_search(text, filter) ||
          matched++ % options_.part.second != options_.part.first)
        continue;
      for (const int copies : copy_counts(call)) {
        Row row = make_row(copies > 1 ? name + "/cold" : name, call, copies);
        for (const int threads : own_threads > 0 ? std::vector{own_threads} : options_.threads) {
          row.threads = threads;
          print_row(results.emplace_back(measure(row)));
          record["rows"] = to_json(results);
          save(record);
        }
      }
    }
    if (results.empty())
      throw std::runtime_error(fmt::format("no row matches '{}'", options_.filter));
    if (options_.has_summary)
      (options_.is_binding ? print_binding_summary : print_summary)(results);
  }

 private:
  static bool is_record(const std::string& text) {
    const auto record = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
    return record.contains("setting") && record.contains("rows");
  }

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
    Context context = make_context(platform_, row.threads);
    std::vector<std::function<void()>> bodies;
    for (const auto& problem : row.copies) {
      if (const auto fault = problem->verify(context, 3e6))
        throw std::runtime_error(*fault + " in " + problem->call.describe());
      bodies.emplace_back([&context, &problem = *problem] { succeed(problem.run(context)); });
    }

    std::vector<Contender> peers;
    if (!options_.is_binding) peers = linked_peers(row);
    if (python_) std::ranges::move(python_->open(row), std::back_inserter(peers));
    // Dropout is judged by both passes together, so its laggard in one may yet be the fastest.
    if (row.problem().call.activation != Hesitation::kRandomName.text) drop_laggards(peers);
    const std::vector<Contender> probes = limit_probes(row, platform_);
    std::vector<Contender> all{timed("Lull", bodies)};
    all.insert(all.end(), peers.begin(), peers.end());
    all.insert(all.end(), probes.begin(), probes.end());
    const auto seconds = race(all, row.threads, options_.repetitions);

    Result result{row.name,
                  row.problem().call,
                  row.threads,
                  harness::median(seconds.at("Lull")),
                  spread(seconds.at("Lull")),
                  0,
                  {},
                  {}};
    for (const Contender& peer : peers)
      result.peers[peer.name] = harness::median(seconds.at(peer.name));
    for (const Contender& probe : probes)
      result.probes[probe.name] = harness::median(seconds.at(probe.name));
    if (const auto fastest = result.fastest_peer())
      result.noise += spread(seconds.at(fastest->first));
    result.limit = limit_from(result.probes);
    return result;
  }

  void save(const nlohmann::json& record) const {
    if (options_.json.empty()) return;
    harness::replace_file(
        options_.json, record.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n');
  }

  Options options_;
  Platform platform_;
  std::optional<PythonPeers> python_;
};

}  // namespace
}  // namespace lull::bench

int main(int argc, char** argv) try {
  lull::bench::Options options;
  CLI::App app("Times Lull beside its peers and the machine's limits.", "lull-bench");
  app.add_option("--workload", options.workload, "A CSV file of shapes")->check(CLI::ExistingFile);
  app.add_option("--filter", options.filter,
                 "A regular expression over 'name op activation pass type shape'");
  app.add_option("--types", options.types, "Run the rows in each of these, in place of their own")
      ->delimiter(',')
      ->check(CLI::IsMember({"f32", "bf16", "f16"}));
  app.add_option("--threads", options.threads, "Thread counts; the default is 1 and all")
      ->delimiter(',')
      ->check(CLI::Range(1, 1024));
  app.add_option("--repetitions", options.repetitions, "Per contender and row")
      ->check(CLI::Range(1, 1000));
  app.add_option("--part", options.part, "I,N: only every N-th row, from the I-th")
      ->delimiter(',')
      ->check(CLI::Validator(CLI::PositiveNumber).application_index(1));
  app.add_option("--target", options.target,
                 "One of the library's targets; the default is the best");
  app.add_option("--python", options.python,
                 "A Python with torch, onnx and onnxruntime; without it, only oneDNN runs");
  app.add_flag("--binding", options.is_binding, "Time lull.torch in place of the peers")
      ->needs("--python");
  app.add_flag("!--no-summary", options.has_summary,
               "Leave out the means and their targets, which suit only a full run");
  app.add_option("--json", options.json, "Write every time to this file");
  CLI11_PARSE(app, argc, argv);
  lull::bench::Bench(options).run();
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "lull-bench: %s\n", error.what());
  return EXIT_FAILURE;
}
