#pragma once

#include "emit/tuned.h"

namespace lull::autotune {

struct TuneOptions {
  generators::Target target;
  std::vector<emit::Path> workloads;
  std::vector<generators::CatalogEntry> kernels;  // only these are tuned
  double seconds;
  int threads;
  emit::Path log;  // empty for none
  emit::Path directory;
};

/// Tunes the schedules that the workload uses, and saves each winner as soon as it is known.
void tune(const TuneOptions& options);

}  // namespace lull::autotune
