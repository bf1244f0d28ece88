#pragma once

#include <initializer_list>
#include <ranges>

#include "math/primitives.h"

namespace lull::generators {

/// Adding this to a float below 2²² rounds it to an integer, which lands in the low bits.
/// Halide's round() has no 512-bit form.
constexpr float kRoundingShift = 0x1.8p23F;

/// c₀ + c₁x + c₂x² + …, by Horner's rule.
inline Expr polynomial(const Expr& x, std::initializer_list<float> coefficients) {
  Expr sum;
  for (const float c : coefficients | std::views::reverse)
    sum = sum.defined() ? fma(sum, x, c) : Expr(c);
  return sum;
}

}  // namespace lull::generators
