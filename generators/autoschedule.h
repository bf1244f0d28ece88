#pragma once

#include "catalog.h"
#include "ops/operands.h"

namespace lull::generators {

/// Has one of Halide's autoschedulers schedule the pipeline that ends in `output`.
void apply(const Autoschedule& request, Operands& operands, const Output& output,
           const Halide::Target& target);

}  // namespace lull::generators
