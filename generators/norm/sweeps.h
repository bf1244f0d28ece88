// The sweeps of the norms and of softmax. abi/norm.h has their order.
#pragma once

#include "abi/norm.h"
#include "sweep/sweep.h"

namespace lull::generators {

Sweep define_norm(Operands& operands, const detail::NormActivationKey& key,
                  const SweepOptions& options);
Sweep define_norm(Operands& operands, const detail::NormSweepKey& key, const SweepOptions& options);

}  // namespace lull::generators
