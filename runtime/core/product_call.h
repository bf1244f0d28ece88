#pragma once

#include "abi/product.h"
#include "core/parameters.h"
#include "core/right_operand.h"

namespace lull::detail {

/// The checked operands of y = epilogue(left·right). The second of each pair belongs to a gated
/// operation: forward it shares the first's left, and for dx the two products are added.
struct ProductCall {
  Op op;
  KernelTable kernels;  // the operation's
  ProductRole role;
  std::array<Matrix, kMaxSides> left{};  // for a weight's gradient, its transpose
  std::array<RightOperand, kMaxSides> right{};
  Matrix y{};

  // For the forward role only.
  const Parameters* parameters = nullptr;
  std::array<Matrix, kMaxSides> bias{}, saved{};

  [[nodiscard]] int sides() const { return right[1].format != nullptr ? 2 : 1; }
  [[nodiscard]] std::int64_t depth() const { return right[0].depth; }

  /// Where those rows and terms of the left operand are stored.
  [[nodiscard]] Region left_region(const Range& rows, const Range& terms) const {
    return role == ProductRole::weight_gradient
               ? Region{terms.first, rows.first, terms.count, rows.count}
               : Region{rows.first, terms.first, rows.count, terms.count};
  }

  /// Points an epilogue at a region of the result.
  void describe(EpilogueArguments& epilogue, const Region& region) const {
    epilogue.y = y.buffer(region);
    if (parameters == nullptr) return;
    parameters->describe(epilogue.act, {region.row * y.width + region.column, 1, y.width},
                         Form::columns, region.column, region.width);
    for (int side = 0; side < sides(); ++side) {
      epilogue.bias[side] = bias[side].buffer(Range{region.column, region.width});
      epilogue.saved[side] = saved[side].buffer(region);
    }
  }
};

}  // namespace lull::detail
