#pragma once

#include <cmath>

#include "context_state.h"
#include "right_operand.h"

namespace lull::detail {

/// Copies right-hand operands of one type and form into panels, on a CPU.
class Packer {
 public:
  /// Finds the kernels. It `measures` bf16 if that is asked and this CPU has paired products.
  Packer(ContextState& context, const RightOperand& source, bool packs, bool measures);

  [[nodiscard]] bool packs() const { return pack_ != nullptr; }
  [[nodiscard]] bool measures() const { return least_ != nullptr; }

  /// `room` is for from.packed_at(). Outside a job it uses the context's threads, given a `grain`.
  RightOperand pack(Worker& worker, const RightOperand& from, void* room,
                    double grain = INFINITY) const;

  /// The least biased exponent among `count` bf16, zeros aside. It may be one too low.
  int least_exponent(Worker& worker, const void* values, std::int64_t count) const;

 private:
  ContextState& context_;
  const Kernel *pack_ = nullptr, *least_ = nullptr;
};

}  // namespace lull::detail
