#pragma once

#include "emit/tuned.h"

namespace lull::autotune {

struct CompareOptions {
  generators::Target target;
  generators::CatalogEntry kernel;
  std::vector<std::string> shapes;
  std::vector<std::string> schedules;  // "default", "tuned", a file of tuned schedules, or knobs
  int threads;
  int groups;  // for group norm
};

/// Checks the schedules, races them on each shape, and prints each one's time beside the first's.
void compare(const CompareOptions& options);

}  // namespace lull::autotune
