#pragma once

#include "tuner/tasks.h"

namespace lull::autotune {

struct TuneOptions {
  Setup setup;
  std::vector<harness::Workload> workloads;
  std::vector<CatalogEntry> kernels;  // only these are tuned
  Part part;
  double seconds;
  emit::Path log;
  emit::Path directory;
};

/// Tunes the schedules that the workload uses, going on from what the log holds. Each winner is
/// saved as soon as it is known, unless the job is one of several.
void tune(const TuneOptions& options);

}  // namespace lull::autotune
