#pragma once

#include "activations/hesitation.h"

namespace lull::generators {

inline Expr over_pi(const Expr& x) {
  constexpr float kInversePi = std::numbers::inv_pi_v<float>;
  return fma(x, kInversePi, x * static_cast<float>(std::numbers::inv_pi - kInversePi));
}

/// x + sin²(ax) / b, which is Hesitation with φ = −¼, β = a/π and α = a/b.
inline Activated snake(const Expr& x, const Expr& a, const Expr& b) {
  const Expr alpha = a / b;
  const Expr beta = over_pi(a);
  const Expr inverse_b = 1.0F / b;
  const Expr height = select(abs(beta) < 0x1p-100F, inverse_b,
                             over_pi(alpha / beta));  // 1/b, from the rounded α and β

  const Cycle cycle(x, beta);
  const Expr sine = sin_pi(cycle.rest);
  const Expr cos_theta = (sine + sine) * cos_pi(cycle.rest);
  return {
      .value = fma(sine * height, sine, x),
      .slope = fma(alpha, cos_theta, 1.0F),
      .parameter_slopes = {cycle.x * cos_theta * inverse_b, sine * sine * inverse_b * (-1.0F / b)}};
}

}  // namespace lull::generators
