// Which kernels of the catalog a call needs. The runtime's planners answer that, in a dry run.
#pragma once

#include "catalog/catalog.h"
#include "workloads/dry_run.h"

namespace lull::autotune {

using generators::CatalogEntry;
using harness::Call;

/// The whole catalog on a target, for a CPU that has `cpu_features` beyond it. A GPU's products try
/// cuBLASLt, since that needs the most kernels.
harness::Platform platform_of(const generators::Target& target, std::uint32_t cpu_features = ~0U);

/// Throws std::runtime_error if the platform cannot do the call.
harness::UsedKernels kernels_used_by(const Call& call, const harness::Platform& platform,
                                     bool is_unfused = false);

}  // namespace lull::autotune
