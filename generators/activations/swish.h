#pragma once

#include "activations/activation.h"
#include "math/logistic.h"

namespace lull::generators {

/// x·sigmoid(βx)
inline Activated swish(const Expr& x, const Expr& beta) {
  const Logistic s(beta * x);
  // Dividing a subnormal takes four times as long, for a result far below what counts.
  const Expr normal = select((Halide::reinterpret<uint32_t>(x) & 0x7f000000) == 0, 0.0F, x);
  return {.value = s.times(x),
          .slope = fma(s.slope(), s.argument(), s.value()),
          .parameter_slopes = {select(s.is_flat(), 0.0F, s.slope() * x * x)},
          .short_value = Logistic(beta * x, Accuracy::sixteen_bits).times(x),
          .steady_value = Logistic(beta * normal).times(normal)};
}

}  // namespace lull::generators
