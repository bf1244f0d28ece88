#include "reference/rounding.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace lull::harness {
namespace {

struct Format {
  int precision;     // in bits, with the leading one
  int min_exponent;  // of a normal number
};

constexpr Format format_of(DType dtype) {
  return dtype == DType::f32    ? Format{24, -126}
         : dtype == DType::bf16 ? Format{8, -126}
                                : Format{11, -14};
}

}  // namespace

double ulp(DType dtype, double value) {
  const auto [precision, min_exponent] = format_of(dtype);
  const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(value) >> 52U & 0x7ffU) - 1023;
  const auto biased =
      static_cast<std::uint64_t>(std::max(exponent, min_exponent) + 1024 - precision);
  return std::bit_cast<double>(biased << 52U);
}

double round_to(DType dtype, double value) {
  if (!std::isfinite(value)) return value;
  const double step = ulp(dtype, value);
  const double rounded = std::nearbyint(value / step) * step;
  const double overflow = dtype == DType::f16 ? 0x1p16 : 0x1p128;
  return std::abs(rounded) < overflow ? rounded : std::copysign(INFINITY, value);
}

}  // namespace lull::harness
