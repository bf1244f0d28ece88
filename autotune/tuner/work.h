#pragma once

#include "catalog/catalog.h"
#include "workloads/call.h"

namespace lull::autotune {

/// What a kernel cannot do without in one call, counted from its formulas.
struct Work {
  double flops, bytes;

  /// On a core of today, give or take a factor of a few.
  [[nodiscard]] double rough_seconds() const { return flops / 5e10 + bytes / 2e10; }
};

/// A norm's kernels are timed together, so each stands for the whole call.
Work work_of(const generators::CatalogEntry& kernel, const harness::Call& call);

/// In the kernel's own code, to tell the heavy kernels of a call from the light ones.
double rough_seconds_in(const generators::CatalogEntry& kernel, const harness::Call& call);

}  // namespace lull::autotune
