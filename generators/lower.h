#pragma once

#include "ops/operands.h"

namespace lull::generators {

/// Lowers a scheduled pipeline to the function `int symbol(detail::Arguments*)`.
Halide::Module lower(const Output& output, DType dtype, const std::string& symbol,
                     const Halide::Target& target);

}  // namespace lull::generators
