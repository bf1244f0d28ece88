#pragma once

#include "tuner/winners.h"

namespace lull::autotune {

/// The trials of one kernel on the same sources and calls.
struct TaskLog {
  int number = 0;  // in the order that they first ran
  std::vector<const Trial*> trials{};

  [[nodiscard]] const Trial* winner() const { return winner_among(trials); }
};

/// By kernel and fingerprint.
using TaskLogs = std::map<std::pair<std::string, std::string>, TaskLog>;

/// What the winners of one machine add up to. Each kernel counts once, with its latest measured
/// race.
struct WorkloadTimes {
  explicit WorkloadTimes(const TaskLogs& logs);

  /// Seconds with the default schedules, and with the winners.
  struct Times {
    double before = 0, after = 0;
  };

  Times whole;
  std::map<const Trial*, Times> of_winner;
};

}  // namespace lull::autotune
