// Sine and cosine of angles in turns, where range reduction is an exact subtraction.
#pragma once

#include <numbers>

#include "math/polynomial.h"

namespace lull::generators {

constexpr float kPi = std::numbers::pi_v<float>;

/// The product a·b as whole turns and a rest in [−½, ½], rounded once. Needs |a·b| ≤ 2²².
struct Turns {
  Expr back;  // the whole turns, negated
  Expr rest;
};

inline Turns split_turns(const Expr& a, const Expr& b) {
  const Expr back = kRoundingShift - fma(a, b, kRoundingShift);
  return {.back = back, .rest = fma(a, b, back)};
}

// Minimax polynomials for |r| ≤ ½. Their absolute errors are 4.9e-9, 5.5e-8 and 6.9e-8.

/// scale·(sin(πr) / (πr) − 1) + addend
inline Expr sinc_pi_tail(const Expr& r, double scale, float addend) {
  const auto scaled = [scale](double c) { return static_cast<float>(scale * c); };
  return polynomial(r * r, {addend, scaled(-1.64493346), scaled(0.811718702), scaled(-0.190462887),
                            scaled(0.0247568637)});
}

/// sin(πr) / (πr)
inline Expr sinc_pi(const Expr& r) { return sinc_pi_tail(r, 1, 1); }

/// sin(πr). Adding the leading term last, unrounded, halves the error.
inline Expr sin_pi(const Expr& r) {
  constexpr auto kPiRest = static_cast<float>(std::numbers::pi - kPi);
  return fma(r, kPi, r * sinc_pi_tail(r, std::numbers::pi, kPiRest));
}

/// cos(πr)
inline Expr cos_pi(const Expr& r) {
  return polynomial(r * r, {1, -4.93479538F, 4.05844736F, -1.33206213F, 0.220005676F});
}

/// sin(2πr) / (2πr)
inline Expr sinc_two_pi(const Expr& r) {
  return polynomial(r * r, {1, -6.57972383F, 12.9871645F, -12.1947918F, 6.58487797F, -1.99213791F});
}

/// An angle as whole half turns, which only flip signs, and a rest of at most a quarter turn.
struct Angle {
  Expr sign;
  Expr rest;  // in half turns

  /// At any number of turns. The sine keeps its relative accuracy near both of its zeros.
  static Angle of(const Expr& turns) {
    // From 2²³ on floats are whole, so adding that much rounds. Halide's round overflows without
    // SSE4.1, and on RISC-V takes an instruction that qemu 7.2 aborts on.
    const Expr bounded = limited(turns, 0x1p23F);
    const Expr shift = select(bounded < 0.0F, -0x1p23F, 0x1p23F);
    return Angle{1.0F, 0.0F} + (bounded - (bounded + shift - shift));
  }

  /// For |turns| ≤ ½.
  Angle operator+(const Expr& turns) const {
    using Halide::reinterpret;
    const Expr half_turns = turns + turns;
    const Expr shifted = half_turns + rest + kRoundingShift;
    const Expr flip = reinterpret<uint32_t>(shifted) << 31;  // by the parity of the whole ones
    // They come off first, so that only the small result is rounded.
    return {.sign = reinterpret<float>(reinterpret<uint32_t>(sign) ^ flip),
            .rest = half_turns - (shifted - kRoundingShift) + rest};
  }

  [[nodiscard]] Expr sin() const { return sign * sin_pi(rest); }
  [[nodiscard]] Expr cos() const { return sign * cos_pi(rest); }

  /// The cosine `half_turns` further on, for |half_turns| ≤ ½. It is the sine of what is left.
  [[nodiscard]] Expr cos_after(const Expr& half_turns) const {
    return sign * sin_pi(0.5F - abs(rest + half_turns));
  }
};

}  // namespace lull::generators
