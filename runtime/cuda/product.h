#pragma once

#include "core/device.h"
#include "core/product_call.h"
#include "sweeps/elementwise.h"

namespace lull::detail::cuda {

/// A product on a GPU: one fused kernel, or cuBLASLt and then the epilogue.
class Product {
 public:
  /// Finds the kernels and writes nothing. The call has to outlive this.
  Product(ContextState& context, const ProductCall& call);
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  ~Product() = default;

  void run() const;

 private:
  [[nodiscard]] Multiplication multiplication(int side) const;
  void plan_cublas();
  void run_fused(const Region& region) const;

  ContextState& context_;
  const ProductCall& call_;
  const Kernel& fused_;
  bool uses_cublas_ = false;
  std::optional<ElementwiseCall> after_cublas_;  // forward; cuBLASLt leaves the products in its x
  std::optional<ElementwiseSweep> epilogue_;
};

}  // namespace lull::detail::cuda
