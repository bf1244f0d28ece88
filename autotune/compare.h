#pragma once

#include "testbed.h"

namespace lull::autotune {

struct CompareOptions {
  Venue venue;
  CatalogEntry kernel;
  std::vector<std::string> shapes;
  /// "default", "tuned", "unfused", an autoscheduler, "all", a file of tuned schedules, or knobs.
  std::vector<std::string> schedules;
  int groups;  // for group norm
};

/// Checks the schedules, races them on each shape, and prints each one's time beside the first's.
void compare(const CompareOptions& options);

}  // namespace lull::autotune
