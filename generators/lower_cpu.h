// Lowering steps for CPU kernels.
#pragma once

#include "ops/operands.h"

namespace lull::generators {

/// Keeps arrays that a schedule has put in registers there.
Halide::Internal::Stmt with_register_arrays(const Halide::Internal::Stmt& body);

Halide::Internal::Stmt with_prefetches(const Halide::Internal::Stmt& body, const ReadAhead& request,
                                       const std::map<std::string, Slot>& slots);

/// Makes each masked tail that is wider than `lanes` stop at the last vector that it needs.
Halide::Internal::Stmt with_narrow_tails(const Halide::Internal::Stmt& body, int lanes);

/// Turns selects and negations of vectors into bit operations, for RISC-V.
Halide::Internal::Stmt with_riscv_masks(const Halide::Internal::Stmt& body);

}  // namespace lull::generators
