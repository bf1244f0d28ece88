#pragma once

#include "context_state.h"
#include "parameters.h"
#include "right_operand.h"

namespace lull::detail {

/// y = epilogue(left·right). The second of each pair belongs to a gated operation.
struct ProductCall {
  Pass pass{};
  std::array<Matrix, kMaxSides> left{};  // for weight_gradient, its transpose
  std::array<RightOperand, kMaxSides> right{};
  Matrix y{};

  // For the forward pass only.
  const Parameters* parameters = nullptr;
  std::array<Matrix, kMaxSides> bias{}, saved{};

  const Kernel* kernel = nullptr;

  /// Finds the kernel and writes nothing.
  template <Op op>
  void plan(ContextState& context) {
    kernel = &context.find<op>(key());
    if (parameters != nullptr) parameters->check_against(*kernel);
  }

  /// Does nothing unless planned.
  void run(ContextState& context) const;

 private:
  [[nodiscard]] KernelKey key() const;
};

}  // namespace lull::detail
