#pragma once

#include "math/exp.h"

namespace lull::generators {

/// The logistic function s(t) = 1 / (1 + exp(−t)) for any t. Below 2⁻¹²⁶, s and 1 − s count as 0,
/// which keeps infinities and slow subnormals out of the arithmetic.
class Logistic {
 public:
  explicit Logistic(const Expr& t, Accuracy accuracy = Accuracy::f32)
      : vanishes_(t < -kLowest), saturates_(t > kHighest) {
    argument_ = select(vanishes_, 0.0F, select(saturates_, kHighest, t));
    const auto [mantissa, scale] = exp_negated(argument_, accuracy);
    odds_ = mantissa * scale;
    denominator_ = fma(mantissa, scale, 1.0F);
  }

  /// x·s, with one rounding fewer than the product. It is 0 where s is, even for an infinite x.
  [[nodiscard]] Expr times(const Expr& x) const {
    return select(vanishes_, 0.0F, x / denominator_);
  }

  [[nodiscard]] Expr value() const { return times(1.0F); }

  /// s·(1 − s). Forming 1 − s as exp(−t)·s keeps the tail that a subtraction would lose.
  [[nodiscard]] Expr slope() const { return odds_ * value() * value(); }

  /// t, or something finite where the slope is 0.
  [[nodiscard]] Expr argument() const { return argument_; }

  /// Where the slope is exactly 0.
  [[nodiscard]] Expr is_flat() const { return vanishes_ || saturates_; }

 private:
  static constexpr float kLowest = 87.34F;  // just past 126·ln 2
  static constexpr float kHighest = 88.0F;

  Expr vanishes_, saturates_, argument_, odds_, denominator_;
};

}  // namespace lull::generators
