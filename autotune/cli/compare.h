#pragma once

#include "cli/call_choice.h"

namespace lull::autotune {

struct CompareOptions {
  Setup setup;
  CallQuery query;
  std::vector<std::string> shapes;
  /// "default", "tuned", "unfused", an autoscheduler, "all", a file of tuned schedules, or knobs.
  std::vector<std::string> schedules;
};

/// Checks the schedules, races them on each shape, and prints each one's time beside the first's.
void compare(const CompareOptions& options);

}  // namespace lull::autotune
