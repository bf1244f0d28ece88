#pragma once

#include <ranges>
#include <vector>

#include "math/primitives.h"

namespace lull::generators {

/// Adding this to a float below 2²² rounds it to an integer, which lands in the low bits.
/// Halide's round() has no 512-bit form.
constexpr float kRoundingShift = 0x1.8p23F;

/// c₀ + c₁x + c₂x² + …, by Horner's rule.
inline Expr polynomial(const Expr& x, const std::vector<float>& coefficients) {
  Expr sum;
  for (const float c : coefficients | std::views::reverse)
    sum = sum.defined() ? fma(sum, x, c) : Expr(c);
  return sum;
}

/// Nearly the closest polynomial of a lower degree, for |x| ≤ radius. Each top term in turn is
/// cancelled by the Chebyshev polynomial of its degree, which spreads the error evenly.
inline std::vector<float> economized(std::vector<float> coefficients, double radius, int degree) {
  for (int n = static_cast<int>(coefficients.size()) - 1; n > degree; --n) {
    double term = coefficients.back();
    coefficients.pop_back();
    for (int k = n; k >= 2; k -= 2) {
      term *= -radius * radius * k * (k - 1) / (n * n - (k - 2) * (k - 2));
      coefficients[k - 2] -= static_cast<float>(term);
    }
  }
  return coefficients;
}

}  // namespace lull::generators
