#pragma once

#include "elementwise_call.h"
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

  // Set by plan.
  const Kernel* kernel = nullptr;
  bool uses_cublas = false;
  ElementwiseOperands sums{};  // where cuBLASLt leaves the products
  std::optional<ElementwiseCall> epilogue{};

  /// Finds the kernels and writes nothing.
  template <Op op>
  void plan(ContextState& context) {
    kernel = &context.find<op>(key(context));
    if (parameters != nullptr) parameters->check_against(*kernel);
    if (kernel->prefers_cublas && plan_cublas(context)) {
      epilogue.emplace(ElementwiseCall::plan<op>(context, Pass::forward, sums, *parameters));
    }
  }

  /// Does nothing unless planned.
  void run(ContextState& context) const;

 private:
  [[nodiscard]] KernelKey key(const ContextState& context) const;
  [[nodiscard]] int sides() const { return right[1].memory.is_present ? 2 : 1; }
  [[nodiscard]] Multiplication multiplication(int side) const;

  /// Returns whether an epilogue has to follow.
  bool plan_cublas(ContextState& context);
  void run_fused(ContextState& context) const;
};

}  // namespace lull::detail
