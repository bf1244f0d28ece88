// Writes the definitions of what runtime/abi/registry.h declares.
#pragma once

#include <set>

#include "emit/tuned.h"

namespace lull::emit {

struct BuiltKernel {
  const generators::CatalogEntry* entry;
  std::size_t target;
  Schedule schedule;
  bool is_stale = false;
};

/// C++ sources by name. `kernels` are sorted by id, and then by target.
std::map<std::string, std::string> registry_sources(const std::vector<BuiltKernel>& kernels,
                                                    const std::vector<generators::Target>& targets);

/// The activations that the kernels compute.
std::set<std::string> activations_in(const std::vector<BuiltKernel>& kernels);

}  // namespace lull::emit
