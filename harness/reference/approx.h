// Float64 values that carry the error which Lull promises to stay within.
#pragma once

#include <algorithm>
#include <cmath>

#include "reference/rounding.h"

namespace lull::harness {

struct Approx {
  double value = 0;
  double error = 0;

  /// Whether `got`, stored as `dtype`, keeps the promise.
  [[nodiscard]] bool accepts(double got, DType dtype = DType::f32) const {
    if (std::isnan(value) || std::isnan(got)) return std::isnan(value) && std::isnan(got);
    if (std::isinf(value)) return got == value;
    const double allowed = tolerance(dtype);
    if (std::isinf(got)) return round_to(dtype, value + std::copysign(allowed, got)) == got;
    return std::abs(got - value) <= allowed;
  }

  [[nodiscard]] double tolerance(DType dtype = DType::f32) const {
    return std::max(error + (dtype == DType::f32 ? 0 : ulp(dtype, std::abs(value) + error)), 1e-35);
  }
};

inline double ulps(double count, double scale) { return count * ulp(DType::f32, scale); }

/// The product, before it is rounded.
inline Approx times(const Approx& a, const Approx& b) {
  if (std::isinf(a.error + b.error)) return {a.value * b.value, INFINITY};
  return {a.value * b.value,
          std::abs(a.value) * b.error + std::abs(b.value) * a.error + a.error * b.error};
}

/// The product, rounded to f32.
inline Approx operator*(const Approx& a, const Approx& b) {
  const Approx product = times(a, b);
  return {product.value, product.error + ulps(1, product.value)};
}

/// A sum may err by 16·2⁻²⁴ of its terms' magnitudes, on top of the terms' own errors.
class Total {
 public:
  void add(const Approx& term) {
    sum_.value += term.value;
    sum_.error += term.error + 16 * 0x1p-24 * std::abs(term.value);
  }
  [[nodiscard]] Approx result() const { return sum_; }

 private:
  Approx sum_;
};

}  // namespace lull::harness
