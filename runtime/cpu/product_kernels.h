#pragma once

#include "core/product_call.h"
#include "cpu/packer.h"
#include "cpu/product_plan.h"

namespace lull::detail::cpu {

/// The kernels that one product takes. Those that it does without are null.
struct ProductKernels {
  ProductKernels(ContextState& context, const ProductCall& call);

  /// For one layout of the operands.
  struct Multiplier {
    const Kernel* tiles = nullptr;  // for whole tiles of rows, unless all rows are few
    const Kernel* rest = nullptr;
  };

  [[nodiscard]] ProductShape shape(const ProductCall& call) const;

  /// Those of the kernel that does most of the work.
  [[nodiscard]] const PlanKnobs& knobs() const {
    const Multiplier& main = pair != nullptr ? in_pairs : singly;
    return (main.tiles != nullptr ? main.tiles : main.rest)->knobs;
  }

  Packer packer;
  Multiplier singly, in_pairs;
  const Kernel *widen = nullptr, *pair = nullptr;       // for the left operand
  const Kernel* total = nullptr;                        // adds the parts of a deep product
  const Kernel *epilogue = nullptr, *narrow = nullptr;  // with neither, the sums are the result
};

}  // namespace lull::detail::cpu
