#pragma once

#include <numbers>

#include "math/polynomial.h"

namespace lull::generators {

/// A value as mantissa·scale, so that the caller can fold the product into an fma.
struct Scaled {
  Expr mantissa;
  Expr scale;
};

enum class Accuracy : std::uint8_t {
  f32,           // within 2 ULP
  sixteen_bits,  // within 1.2e-4, which is under half of the least that half an ULP of f16 can be
};

/// exp(−t) for −88 ≤ t ≤ 88.3. From t = 87.7 up it is exactly 0. NaN passes through.
inline Scaled exp_negated(const Expr& t, Accuracy accuracy = Accuracy::f32) {
  constexpr float kLn2 = std::numbers::ln2_v<float>;
  constexpr auto kLn2Rest = static_cast<float>(std::numbers::ln2 - kLn2);
  constexpr float kShift = kRoundingShift + 127;  // leaves the biased exponent in the low bits

  const Expr shifted = fma(t, -std::numbers::log2e_v<float>, kShift);
  const Expr k = shifted - kShift;
  const Expr r = fma(k, kLn2, t);
  // Minimax on |r| ≤ ½·ln 2, relative error 9.2e-8.
  const std::vector<float> series{
      1, -0.999999702F, 0.499991506F, -0.166676477F, 0.0418978371F, -0.00828971528F};
  const Expr mantissa = accuracy == Accuracy::f32 ? polynomial(fma(k, kLn2Rest, r), series)
                                                  : polynomial(r, economized(series, kLn2 / 2, 3));
  const Expr scale = Halide::reinterpret<float>(Halide::reinterpret<uint32_t>(shifted) << 23);
  return {.mantissa = or_hardware_exp2(mantissa, t * -std::numbers::log2e_v<float>),
          .scale = or_hardware_exp2(scale, 0.0F)};
}

/// exp(−t) for any t ≥ 0.
inline Expr decay(const Expr& t) {
  const auto [mantissa, scale] = exp_negated(select(t > 88.0F, 88.0F, t));
  return mantissa * scale;
}

}  // namespace lull::generators
