#pragma once

#include "catalog/compile.h"
#include "pipeline/output.h"

namespace lull::generators {

/// Has one of Halide's autoschedulers schedule the pipeline that ends in `output`.
void apply(const Autoschedule& request, const Operands& operands, const Output& output,
           const Halide::Target& target);

}  // namespace lull::generators
