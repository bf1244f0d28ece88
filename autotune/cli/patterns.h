// A pattern is parts of kernel names in any order, joined by dots. Each part may be a glob.
#pragma once

#include "catalog/catalog.h"

namespace lull::autotune {

using Kernels = std::vector<const generators::CatalogEntry*>;

std::vector<std::string> parts_of(const std::string& pattern);

/// In the catalog's order. There may be none.
Kernels kernels_matching(const std::string& pattern);

/// Throws std::invalid_argument, with a suggestion if a part is a near miss.
[[noreturn]] void refuse_pattern(const std::string& pattern);

/// Those of a pattern's `kernels` that the target has. Throws std::invalid_argument if there are
/// none.
Kernels on_target(Kernels kernels, const std::string& pattern, const generators::Target& target);

/// The one kernel of the target that the pattern matches. Throws std::invalid_argument.
const generators::CatalogEntry& kernel_matching(const std::string& pattern,
                                                const generators::Target& target);

}  // namespace lull::autotune
