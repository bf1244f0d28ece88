#pragma once

#include "core/context_state.h"
#include "core/right_operand.h"

namespace lull::detail::cpu {

/// Copies right-hand operands of one format and order into panels.
class Packer {
 public:
  /// Finds the kernels. It `measures` if that is asked, and the format has products in pairs that
  /// the library and this CPU can run.
  Packer(ContextState& context, const RightOperand& source, bool packs, bool measures);

  [[nodiscard]] bool packs() const { return pack_ != nullptr; }
  [[nodiscard]] bool measures() const { return least_ != nullptr; }

  /// `room` is for from.packed_at().
  RightOperand pack(Worker& worker, const RightOperand& from, void* room, int threads = 1) const;

  /// The least biased exponent among `count` bf16, zeros aside. It may be one too low.
  int least_exponent(Worker& worker, const void* values, std::int64_t count) const;

 private:
  ContextState& context_;
  const Kernel *pack_ = nullptr, *least_ = nullptr;
};

/// The instruction for pairs flushes subnormals. If every product is a multiple of 2⁻¹²⁶ it meets
/// none, and then it gives the very bits of two FMAs.
constexpr bool pairs_are_exact(int left_exponent, int right_exponent) {
  constexpr int kLastBit = 127 + 7;  // a bf16 is a multiple of 2^(biased exponent − this)
  return std::min(left_exponent, right_exponent) > 0 &&
         left_exponent + right_exponent - 2 * kLastBit >= -126;
}

}  // namespace lull::detail::cpu
