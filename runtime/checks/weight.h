#pragma once

#include "checks/checker.h"
#include "core/right_operand.h"
#include "lull/weight.h"

namespace lull::detail {

struct CheckedWeight {
  RightOperand right;
  WeightLayout layout;  // that of its gradient

  [[nodiscard]] Shape shape() const {
    return layout == WeightLayout::out_in ? Shape{right.outputs, right.depth}
                                          : Shape{right.depth, right.outputs};
  }
};

}  // namespace lull::detail

struct lull::PackedWeight::Contents {
  std::shared_ptr<void> memory;
  std::size_t bytes = 0;
  bool is_on_device = false;
  detail::CheckedWeight weight;
};

namespace lull::detail {

inline CheckedWeight check_weight(Checker& checker, const char* name, const Weight& weight) {
  if (weight.packed != nullptr) {
    require(weight.packed->contents() != nullptr, name,
            ": expected a PackedWeight that pack_weight has filled, got an empty one");
    const PackedWeight::Contents& contents = *weight.packed->contents();
    require(contents.is_on_device == checker.is_on_device(), name,
            ": expected a weight packed by a ", checker.is_on_device() ? "CUDA" : "CPU",
            " context, got one packed by the other kind");
    if (contents.is_on_device) checker.check_residence(name, contents.memory.get());
    return contents.weight;
  }
  const Matrix matrix = checker.input(name, weight.values);
  require(weight.values.shape().rank() == 2, name, ": expected 2 dimensions, got ",
          weight.values.shape());
  using enum RightOperand::Order;
  const RightOperand right =
      RightOperand::plain(matrix, weight.layout == WeightLayout::out_in ? out_in : in_out);
  require_summable(name, right.depth);
  return {right, weight.layout};
}

}  // namespace lull::detail
