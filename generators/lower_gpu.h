// Lowering steps for GPU kernels.
#pragma once

#include "ops/operands.h"

namespace lull::generators {

/// Operands are on the device already, and stay there.
Halide::Internal::Stmt without_transfers(const Halide::Internal::Stmt& body);

/// Where each vector is all in range or all out, its first lane can decide for the rest.
Halide::Internal::Stmt with_whole_vector_masks(const Halide::Internal::Stmt& body);

/// Makes each vector access to an operand 128 bits wide. Halide does so only for 32-bit types, and
/// only where it can prove the alignment that the runtime has checked.
Halide::Internal::Stmt with_wide_accesses(const Halide::Internal::Stmt& body,
                                          const std::map<std::string, Slot>& slots);

}  // namespace lull::generators
