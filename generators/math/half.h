// f16 conversions for a CPU that has none. Halide's own turn a NaN into infinity.
// They are put in after vectorisation, so they take any number of lanes.
#pragma once

#include "math/primitives.h"

namespace lull::generators {

inline Expr f32_from_f16_bits(const Expr& half) {
  const Halide::Type word = Halide::UInt(32, half.type().lanes()),
                     real = word.with_code(Halide::Type::Float);
  const Expr magnitude = cast(word, half & 0x7fff) << 13;
  // No f32 here is subnormal, since a caller built with -ffast-math would have it flushed.
  const Expr subnormal =
      reinterpret(word, reinterpret(real, magnitude + ((127 - 14) << 23)) - 0x1p-14F);
  const Expr finite = select(magnitude < 1 << 23, subnormal, magnitude + ((127 - 15) << 23));
  return reinterpret(real, select(magnitude < 0x7c00 << 13, finite, magnitude | 0x7f800000) |
                               cast(word, half & 0x8000) << 16);
}

inline Expr f16_bits_from_f32(const Expr& value) {
  const Halide::Type word = Halide::UInt(32, value.type().lanes());
  constexpr int kLeastNormal = (127 - 14) << 23, kOverflow = (127 + 16) << 23,
                kInfinity = 0xff << 23;
  const Expr bits = reinterpret(word, value), magnitude = bits & 0x7fffffff;
  const Expr capped = min(magnitude, kOverflow);
  const Expr power = max(capped & kInfinity, kLeastNormal);
  // Adding 2¹³ times the leading power of two rounds, and leaves the significand in the low bits.
  const Expr sum =
      reinterpret(value.type(), capped) + reinterpret(value.type(), power + (13 << 23));
  const Expr rounded = (reinterpret(word, sum) & 0xfff) + ((power - kLeastNormal) >> 13);
  return cast(word.with_bits(16),
              select(magnitude > kInfinity, 0x7e00, rounded) | (bits >> 16 & 0x8000));
}

}  // namespace lull::generators
