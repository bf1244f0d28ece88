// Which kernels go into a library.
#pragma once

#include "catalog/catalog.h"
#include "workloads/workloads.h"

namespace lull::autotune {

/// Those that match a pattern, with all that a call which uses one of them needs besides, and those
/// that the rows need on any of the targets. Throws std::invalid_argument if a pattern matches
/// none.
std::vector<generators::CatalogEntry> select_kernels(
    const std::vector<std::string>& patterns, const std::vector<harness::Workload>& rows = {},
    const std::vector<generators::Target>& targets = {});

}  // namespace lull::autotune
