#pragma once

#include "elementwise_call.h"
#include "product_operands.h"

namespace lull::detail {

/// A product on a GPU: one fused kernel, or cuBLASLt and then the epilogue.
class DeviceProduct {
 public:
  /// Finds the kernels in the operation's table, and writes nothing.
  DeviceProduct(ContextState& context, Op op, Table<Kernel> kernels,
                const ProductOperands& operands);
  DeviceProduct(const DeviceProduct&) = delete;
  DeviceProduct& operator=(const DeviceProduct&) = delete;
  ~DeviceProduct() = default;

  void run() const;

 private:
  [[nodiscard]] KernelKey key(Op op) const;
  [[nodiscard]] Multiplication multiplication(int side) const;

  /// Returns whether an epilogue has to follow.
  bool plan_cublas();
  void run_fused() const;

  ContextState& context_;
  const ProductOperands operands_;
  const Kernel& kernel_;
  bool uses_cublas_ = false;
  ElementwiseOperands sums_{};  // where cuBLASLt leaves the products
  std::optional<ElementwiseCall> epilogue_;
};

}  // namespace lull::detail
