// How a GPU runs the operations that are made of sweeps. Each kernel takes the whole input.
#pragma once

#include "sweeps/elementwise.h"
#include "sweeps/norm_stages.h"

namespace lull::detail::cuda {

ElementwisePlan plan_elementwise(const ElementwiseCall& call, const Machine& machine);

void run(ContextState& context, const NormForwardCall& call);
void run(ContextState& context, const NormBackwardCall& call);

}  // namespace lull::detail::cuda
