// What there is to tune for a workload.
#pragma once

#include "tuner/builder.h"

namespace lull::autotune {

/// One of `count` jobs that share a workload out, counted from 0.
struct Part {
  int index = 0, count = 1;
};

/// One schedule to tune, through one kernel that uses it.
struct Task {
  std::string name;
  const CatalogEntry* kernel = nullptr;
  generators::Space space;                 // with several jobs to a task, this job's slice of it
  std::vector<harness::Workload> calls{};  // those that take the most time, smallest first
  double seconds = 0;                      // roughly what the workload spends in it
};

/// The part's share of those of `kernels` that the workload uses and that have knobs. The one that
/// the workload spends most time in comes first.
std::vector<Task> find_tasks(Builder& builder, const std::vector<harness::Workload>& rows,
                             const std::vector<CatalogEntry>& kernels, Part part);

}  // namespace lull::autotune
