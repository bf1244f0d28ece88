// The sweeps of the norms and of softmax. With x̂ for the normalized x, they are, in order:
//
//   forward   moments         partial sums of x, for ops/statistics.h
//             forward         y = act(x̂·weight + bias)
//   backward  backward        u, the gradient if the statistics were constants, and each channel's
//   sums
//             projections     partial sums of u and u·x̂, unless the channels' sums give them
//             input_gradient  dx = u − constant − linear·x̂, with those two from ops/statistics.h
#pragma once

#include "ops/sweep.h"

namespace lull::generators {

void define_norm(Sweep& sweep, const KernelKey& key);

}  // namespace lull::generators
