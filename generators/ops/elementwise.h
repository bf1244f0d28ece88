#pragma once

#include "ops/sweep.h"

namespace lull::generators {

/// activate and gate, forward and backward. The first stage of a linear backward pass is the same
/// algorithm, with sums for the biases added. A linear forward pass is a product's epilogue alone.
///
/// Without sums, the output is y or dx. With them, it is the partial sums: the trainable
/// parameters' and then the biases'. dx is then written on the way.
void define_elementwise(Sweep& sweep, const KernelKey& key);

}  // namespace lull::generators
