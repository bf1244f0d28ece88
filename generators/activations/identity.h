#pragma once

#include "activations/activation.h"

namespace lull::generators {

inline Activated identity(const Expr& x) { return {.value = x, .slope = 1.0F}; }

}  // namespace lull::generators
