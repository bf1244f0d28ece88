// Reads the assembly that LLVM prints for a kernel.
#pragma once

#include "catalog/compile.h"

namespace lull::autotune {

/// An innermost loop.
struct Loop {
  std::string instructions;
  int wide_fmas = 0;    // of the target's full width
  int narrow_fmas = 0;  // the others
  int spills = 0;       // stores of vector registers to the stack
  int branches = 0;     // besides the one back
};

/// What `lull show` prints.
std::string listing_of(const generators::CatalogEntry& kernel, const generators::Target& target,
                       const generators::Knobs& knobs,
                       generators::Artifact artifact = generators::Artifact::assembly);

/// The target is avx512, avx2 or neon. Throws std::invalid_argument for another.
std::vector<Loop> loops_in(const std::string& assembly, const std::string& target);

/// Of the loops that do much of the arithmetic, the one with the least else around it.
Loop hot_loop(const std::vector<Loop>& loops);

}  // namespace lull::autotune
