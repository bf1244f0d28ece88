// Conversions between f32 and the storage types.
#pragma once

#include "lull/dtype.h"
#include "math/primitives.h"

namespace lull::generators {

/// 16-bit values travel as their bits: Halide's own bf16 cast loses NaNs.
inline Halide::Type storage_type(DType dtype) {
  return dtype == DType::f32 ? Halide::Float(32) : Halide::UInt(16);
}

inline Expr widen(DType dtype, const Expr& stored) {
  using Halide::cast;
  using Halide::reinterpret;
  if (dtype == DType::bf16) return reinterpret<float>(cast<uint32_t>(stored) << 16);
  if (dtype == DType::f16) return cast<float>(reinterpret(Halide::Float(16), stored));
  return stored;
}

/// Rounds to nearest even, and keeps NaN.
inline Expr narrow(DType dtype, const Expr& value) {
  using Halide::cast;
  using Halide::reinterpret;
  if (dtype == DType::bf16) {
    // A NaN comes from arithmetic or from a bf16, so its upper half is one too.
    const Expr is_number = value == value;  // NOLINT(misc-redundant-expression)
    const Expr bits = reinterpret<uint32_t>(value);
    const Expr rounded = select(is_number, bits + (0x7fff + ((bits >> 16) & 1)), bits);
    return cast<uint16_t>(rounded >> 16);
  }
  if (dtype == DType::f16) return reinterpret<uint16_t>(cast(Halide::Float(16), value));
  return value;
}

}  // namespace lull::generators
