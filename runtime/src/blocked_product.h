#pragma once

#include "packer.h"
#include "product_operands.h"

namespace lull::detail {

/// A product on a CPU. Each block of the result is summed in f32 and then, while it is in the
/// cache, goes through the epilogue. So the products' kernels serve every activation.
class BlockedProduct {
 public:
  /// Finds the kernels, the epilogue in the operation's table, and writes nothing.
  BlockedProduct(ContextState& context, Op op, Table<Kernel> kernels,
                 const ProductOperands& operands);

  void run() const;

 private:
  class Job;

  /// The kernels for one form of the operands.
  struct Multiplier {
    const Kernel* tiles = nullptr;  // for whole tiles of rows; null if all rows are few
    const Kernel* rest = nullptr;
  };
  [[nodiscard]] Multiplier find_multiplier(Form form) const;
  [[nodiscard]] const Route& route() const;

  ContextState& context_;
  const ProductOperands operands_;
  Packer packer_;
  Multiplier singly_, in_pairs_;
  const Kernel *widen_ = nullptr, *pair_ = nullptr;
  const Kernel* epilogue_ = nullptr;  // null if the sums are the result
};

}  // namespace lull::detail
