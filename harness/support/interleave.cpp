#include "support/interleave.h"

#include <benchmark/benchmark.h>

#include <array>

namespace lull::harness {
namespace {

class Collector : public benchmark::BenchmarkReporter {
 public:
  explicit Collector(std::size_t timed) : seconds(timed) {}

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      seconds.at(std::stoul(run.run_name.function_name))
          .push_back(run.real_accumulated_time / static_cast<double>(run.iterations));
    }
  }

  std::vector<std::vector<double>> seconds;
};

}  // namespace

std::vector<std::vector<double>> interleave(const std::vector<Timed>& timed, int repetitions) {
  [[maybe_unused]] static const bool is_initialised = [] {
    static std::array<std::string, 2> words{"lull", "--benchmark_enable_random_interleaving"};
    static std::array arguments{words[0].data(), words[1].data()};
    int count = arguments.size();
    benchmark::Initialize(&count, arguments.data());
    return true;
  }();

  for (const Timed& one : timed) {
    const auto repetition = [&one](benchmark::State& state) {
      while (state.KeepRunningBatch(one.calls)) state.SetIterationTime(one.time(one.calls));
    };
    benchmark::RegisterBenchmark(std::to_string(&one - timed.data()), repetition)
        ->Iterations(one.calls)
        ->Repetitions(repetitions)
        ->UseManualTime();
  }
  Collector collector(timed.size());
  benchmark::RunSpecifiedBenchmarks(&collector);
  benchmark::ClearRegisteredBenchmarks();
  return collector.seconds;
}

}  // namespace lull::harness
