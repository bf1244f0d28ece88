#pragma once

#include "lull/dtype.h"

namespace lull::harness {

/// The nearest value of the type, ties to even, found by arithmetic and not from the bits.
double round_to(DType dtype, double value);

/// The distance between the type's values around `value`.
double ulp(DType dtype, double value);

}  // namespace lull::harness
