#pragma once

#include "cpu/product_kernels.h"

namespace lull::detail::cpu {

/// A product on a CPU. Each block of the result is summed in f32 and then, while it is in the
/// cache, goes through the epilogue. So the products' kernels serve every activation.
class Product {
 public:
  /// Finds the kernels and writes nothing. The call has to outlive this.
  Product(ContextState& context, const ProductCall& call)
      : context_(context), call_(call), kernels_(context, call) {}

  void run() const;

 private:
  ContextState& context_;
  const ProductCall& call_;
  ProductKernels kernels_;
};

}  // namespace lull::detail::cpu
