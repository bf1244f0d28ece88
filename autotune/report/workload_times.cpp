#include "report/workload_times.h"

namespace lull::autotune {

WorkloadTimes::WorkloadTimes(const TaskLogs& logs) {
  std::map<std::string, const TaskLog*> latest;
  for (const auto& [key, task] : logs) {
    if (task.winner() == nullptr || task.winner()->stage == Trial::kEstimate) continue;
    const TaskLog*& kept = latest[key.first];
    if (kept == nullptr || kept->number < task.number) kept = &task;
  }

  // Several kernels may have been timed in one call, each alone or with all of the call.
  struct CallTimes {
    double longest = 0;
    std::vector<double> savings{};
  };
  std::map<std::pair<std::string, std::string>, CallTimes> calls;
  for (const auto& [kernel, task] : latest) {
    Times& own = of_winner[task->winner()];
    for (const Timing& timing : task->winner()->timings) {
      Ratios ratio;
      ratio.add(timing.seconds, timing.default_seconds);
      const double seconds = std::max(timing.count, 1.0) * harness::median(timing.default_seconds);
      const double saving = seconds * (1 - ratio.mean());
      own.before += timing.share * seconds;
      own.after += std::max(timing.share * seconds - saving, 0.0);

      CallTimes& call = calls[{timing.call.empty() ? kernel : timing.call, timing.shape}];
      call.longest = std::max(call.longest, seconds);
      call.savings.push_back(saving);
    }
  }
  for (const auto& [key, call] : calls) {
    // As factors, savings that overlap cannot add up to more than the call.
    double after = call.longest;
    for (const double saving : call.savings) after *= 1 - saving / call.longest;
    whole.before += call.longest;
    whole.after += after;
  }
}

}  // namespace lull::autotune
