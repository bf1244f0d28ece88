// Hesitation: y = x + α·D, with D = (sin θ − sin 2πφ) / (2πβ) and θ = 2π(βx + φ).
// D also equals x·sinc(πβx)·cos(πβx + 2πφ), which neither cancels nor divides by β = 0.
#pragma once

#include <limits>

#include "activations/activation.h"
#include "math/sincos.h"

namespace lull::generators {

/// Where x lies within its period 1/β.
struct Cycle {
  Cycle(const Expr& input, const Expr& beta) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    half_period = limited(0.5F / beta, kLargest);
    // Past 2²² turns D is below the rounding of x. Stopping there also covers infinities.
    x = limited(input, limited(abs(half_period) * 0x1p23F, kLargest));
    const auto [back, turn] = split_turns(beta, x);
    rest = turn;
    // Doubling the turns, not the half period, keeps these finite for a subnormal β.
    offset = fma(back + back, half_period, x);
    fine_offset = select(back == 0.0F, x, (rest + rest) * half_period);
    is_near_zero = back == 0.0F && abs(rest) < 0.0625F;
  }

  // Near βx = 0, ∂D/∂β = x²·(cos 2πφ·odd_series − sin 2πφ·even_series).
  [[nodiscard]] Expr odd_series() const {
    return rest * polynomial(rest * rest, {-13.1594725F, 51.9515152F, -73.2487005F});
  }
  [[nodiscard]] Expr even_series() const {
    return polynomial(rest * rest, {kPi, -31.0062767F, 68.0043744F});
  }

  Expr half_period;
  Expr x;
  Expr rest;         // βx less its whole turns
  Expr offset;       // x less its whole periods, with an error relative to x
  Expr fine_offset;  // the same, with an error relative to itself
  Expr is_near_zero;
};

/// What depends on the phase.
struct Swing {
  Expr d_beside_x;  // D, with an error relative to x
  Expr d;           // D, with an error relative to the period as well
  Expr cos_theta;
  Expr series;  // ∂D/∂β / x², near βx = 0
};

inline Activated hesitate(const Expr& x, const Expr& alpha, const Cycle& cycle,
                          const Swing& swing) {
  // In this order no product overflows before a factor of 0 has had its say.
  const Expr near_zero = swing.series * alpha * cycle.x * cycle.x;
  const Expr halved =
      fma(cycle.x, alpha * swing.cos_theta, alpha * -1.0F * swing.d) * cycle.half_period;
  return {.value = fma(alpha, swing.d_beside_x, x),
          .slope = fma(alpha, swing.cos_theta, 1.0F),
          .parameter_slopes = {swing.d, select(cycle.is_near_zero, near_zero, halved + halved)}};
}

/// At φ = 0, the value takes one polynomial and not two.
inline Activated hesitation(const Expr& x, const Expr& alpha, const Expr& beta) {
  const Cycle cycle(x, beta);
  const Expr cosine = cos_pi(cycle.rest);
  return hesitate(x, alpha, cycle,
                  {.d_beside_x = cycle.offset * sinc_two_pi(cycle.rest),
                   .d = cycle.fine_offset * sinc_pi(cycle.rest) * cosine,
                   .cos_theta = fma(cosine + cosine, cosine, -1.0F),
                   .series = cycle.odd_series()});
}

inline Activated hesitate_from(const Angle& phase, const Expr& x, const Expr& alpha,
                               const Expr& beta) {
  const Cycle cycle(x, beta);
  const Angle theta = phase + cycle.rest;
  const Expr product = cycle.offset * sinc_pi(cycle.rest) * phase.cos_after(cycle.rest);
  const Expr difference = (theta.sin() - phase.sin()) * (0.5F / kPi / beta);
  return hesitate(
      x, alpha, cycle,
      {.d_beside_x = product,
       .d = select(cycle.is_near_zero, product, difference),
       .cos_theta = theta.cos(),
       .series = fma(phase.cos(), cycle.odd_series(), phase.sin() * -1.0F * cycle.even_series())});
}

inline Activated phased_hesitation(const Expr& x, const Expr& alpha, const Expr& beta,
                                   const Expr& phi) {
  return hesitate_from(Angle::of(phi), x, alpha, beta);
}

inline Activated random_sleep(const Expr& x, const Expr& alpha, const Expr& beta,
                              const Drawn& phi) {
  return hesitate_from(Angle{1.0F, 0.0F} + phi.value, x, alpha, beta);
}

}  // namespace lull::generators
