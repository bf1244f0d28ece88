// What Halide 21 cannot say by itself. Every kernel is compiled with strict_float, so `a * b + c`
// rounds twice, infinities and NaNs are real, and no schedule can reorder a sum.
#pragma once

#include <Halide.h>

namespace lull::generators {

using Halide::Expr;

/// a·b + c, rounded once.
Expr fma(const Expr& a, const Expr& b, const Expr& c);

/// Two fmas in a row onto `sum`, of the bf16 in the words' upper halves and then of those in the
/// lower. It is one instruction of AVX512-BF16, which takes and gives 0 for a subnormal.
Expr fma_of_pairs(const Expr& a, const Expr& b, const Expr& sum);

/// `precise`, or the GPU's own 2^power where a kernel's results all have 16 bits.
Expr or_hardware_exp2(const Expr& precise, const Expr& power);

/// x, kept within ±limit. Unlike clamp, it lets a NaN through.
inline Expr limited(const Expr& x, const Expr& limit) {
  const Expr lowest = limit * -1.0F;
  const Expr capped = select(x > limit, limit, x);
  return select(capped < lowest, lowest, capped);
}

/// `value` where `condition` holds, else `otherwise`. Unlike select, it loads only the one chosen.
Expr if_else(const Expr& condition, const Expr& value, const Expr& otherwise);

/// `value` where `in_range` holds, else 0 with nothing loaded. Loops are split so that only their
/// tails pay for the mask.
inline Expr masked(const Expr& in_range, const Expr& value) {
  return if_else(in_range, Halide::likely(value), Halide::Internal::make_zero(value.type()));
}

/// Evaluates to `result`, and on the way writes `value` to `element`, an access to an ImageParam.
/// A Halide stage has one output domain, but a backward pass wants to write dx and add to the
/// parameters' sums while both are in registers. The schedule must not evaluate it out of range.
Expr also_store(const Expr& element, const Expr& value, const Expr& result,
                const Expr& condition = Halide::Internal::const_true());

// The calls that stand for the above until generators/lowering gives them their instructions.
constexpr const char* kFma = "lull_fma";
constexpr const char* kFmaOfPairs = "lull_fma_of_pairs";
constexpr const char* kOrExp2 = "lull_or_exp2";
constexpr const char* kAlsoStore = "lull_also_store";

}  // namespace lull::generators
