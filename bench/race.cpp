#include "race.h"

#include <benchmark/benchmark.h>

namespace lull::bench {
namespace {

constexpr double kRepetitionSeconds = 0.012;

/// The last contender's idle threads spin for a while, and would slow this one down.
constexpr double kSettleSeconds = 0.02;

class Collector : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      seconds[run.run_name.function_name].push_back(run.real_accumulated_time /
                                                    static_cast<double>(run.iterations));
    }
  }

  std::map<std::string, std::vector<double>> seconds;
};

/// How many calls fill a repetition. It goes by the clock, since probes scale the time they report.
std::int64_t calibrate(const Contender& contender) {
  contender.time(1);
  for (std::int64_t calls = 1;; calls *= 4) {
    const harness::Stopwatch watch;
    contender.time(calls);
    const double share = watch.seconds() / kRepetitionSeconds;
    if (share > 0.2)
      return std::max<std::int64_t>(std::llround(static_cast<double>(calls) / share), 1);
  }
}

}  // namespace

std::map<std::string, std::vector<double>> race(const std::vector<Contender>& contenders,
                                                int threads, int repetitions) {
  [[maybe_unused]] static const bool is_initialised = [] {
    static std::array<std::string, 2> words{"lull-bench", "--benchmark_enable_random_interleaving"};
    static std::array arguments{words[0].data(), words[1].data()};
    int count = arguments.size();
    benchmark::Initialize(&count, arguments.data());
    return true;
  }();

  for (const Contender& contender : contenders) {
    const std::int64_t calls = calibrate(contender);
    const auto repetition = [&contender, calls, threads](benchmark::State& state) {
      const harness::Stopwatch warming;
      do {
        contender.time(calls / 4 + 1);
      } while (threads > 1 && warming.seconds() < kSettleSeconds);
      while (state.KeepRunningBatch(calls)) state.SetIterationTime(contender.time(calls));
    };
    benchmark::RegisterBenchmark(contender.name, repetition)
        ->Iterations(calls)
        ->Repetitions(repetitions)
        ->UseManualTime();
  }
  Collector collector;
  benchmark::RunSpecifiedBenchmarks(&collector);
  benchmark::ClearRegisteredBenchmarks();
  return collector.seconds;
}

}  // namespace lull::bench
