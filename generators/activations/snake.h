#pragma once

#include "activations/hesitation.h"

namespace lull::generators {

/// x + sin²(ax) / b, which is Hesitation with φ = −¼, β = a/π and α = a/b.
inline Activated snake(const Expr& x, const Expr& a, const Expr& b) {
  constexpr float kInversePi = std::numbers::inv_pi_v<float>;
  constexpr auto kInversePiRest = static_cast<float>(std::numbers::inv_pi - kInversePi);
  const Expr alpha = a / b;
  const Cycle cycle(x, fma(a, kInversePi, a * kInversePiRest));
  const Expr sine = sin_pi(cycle.rest);
  const Expr cos_theta = (sine + sine) * cos_pi(cycle.rest);
  const Expr inverse_b = 1.0F / b;
  return {.value = fma(alpha, cycle.envelope() * sine, x),
          .slope = fma(alpha, cos_theta, 1.0F),
          .parameter_slopes = {cycle.x * cos_theta * inverse_b, sine * sine * inverse_b * (-1.0F / b)}};
}

}  // namespace lull::generators
