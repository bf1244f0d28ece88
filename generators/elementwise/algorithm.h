#pragma once

#include "abi/elementwise.h"
#include "sweep/sweep.h"

namespace lull::generators {

/// activate and gate, forward and backward. The first stage of a linear backward pass is the same
/// algorithm, with sums for the biases added. A linear forward pass is a product's epilogue alone.
///
/// `product_type` is that of what a linear operation's product gives or takes.
Sweep define_elementwise(Operands& operands, const detail::ElementwiseKey& key,
                         const SweepOptions& options, DType product_type);

}  // namespace lull::generators
