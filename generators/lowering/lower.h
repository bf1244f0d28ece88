#pragma once

#include "pipeline/output.h"

namespace lull::generators {

/// Lowers a scheduled pipeline to a detail::KernelFunction named `symbol`. `dtype` is that of the
/// call. Throws std::logic_error if a pass that the schedule asks for finds nothing to do.
Halide::Module lower(const Operands& operands, const Output& output, DType dtype,
                     const std::string& symbol, const Halide::Target& target);

}  // namespace lull::generators
