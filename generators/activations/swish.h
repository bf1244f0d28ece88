#pragma once

#include "activations/activation.h"
#include "math/logistic.h"

namespace lull::generators {

/// x·sigmoid(βx)
inline Activated swish(const Expr& x, const Expr& beta) {
  const Logistic s(beta * x);
  return {.value = s.times(x),
          .slope = fma(s.slope(), s.argument(), s.value()),
          .parameter_slopes = {select(s.is_flat(), 0.0F, s.slope() * x * x)},
          .short_value = Logistic(beta * x, Accuracy::sixteen_bits).times(x)};
}

}  // namespace lull::generators
