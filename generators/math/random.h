#pragma once

#include "math/primitives.h"

namespace lull::generators {

/// A multiple of 2⁻²⁴ in [−½, ½), uniform, from a 64-bit key and a 64-bit counter.
/// Vectors multiply only 32-bit lanes quickly, so the high halves join after the first round.
inline Expr random_turns(const Expr& key, const Expr& counter) {
  const auto low = [](const Expr& wide) { return Halide::cast<uint32_t>(wide); };
  const auto fold = [](const Expr& bits, int shift) { return bits ^ (bits >> shift); };
  Expr bits = fold(low(counter) + low(key), 16) * Expr(0x7feb352dU);
  bits = (fold(bits, 15) ^ (low(counter >> 32) + low(key >> 32))) * Expr(0x846ca68bU);
  bits = fold(bits, 16) * Expr(0x9e3779b1U);
  return Halide::cast<float>(Halide::reinterpret<int32_t>(bits) >> 8) * 0x1p-24F;
}

}  // namespace lull::generators
