#include "ops/product.h"

#include "math/storage.h"

namespace lull::generators {

using detail::kDepthBlock;
using detail::kPanelWidth;

void Product::sum_blocks(Side& product, Halide::Type type) const {
  const Expr at = Halide::unsafe_promise_clamped(block_index * kDepthBlock + term, 0, depth - 1);
  Func& block = product.block;
  block(lane, panel, row, block_index) = 0.0F;
  block(lane, panel, row, block_index) =
      fma(product.left(at, row), product.right.values(lane, at, panel),
          block(lane, panel, row, block_index));

  if (!blocks.defined()) {
    product.total(lane, panel, row) = block(lane, panel, row, 0);
    return;
  }
  product.total(lane, panel, row) = Halide::Internal::make_zero(type);
  product.total(lane, panel, row) += cast(type, block(lane, panel, row, blocks));
}

void Product::sum_dots(Side& product) const {
  product.left_terms(k, row) = masked(k < depth, product.left(k, row));
  const Expr at = (term.y * dots.lanes + block_index) * dots.run + term.x;
  Func& block = product.block;
  block(lane, panel, row, block_index) = 0.0F;
  block(lane, panel, row, block_index) =
      fma(product.left_terms(at, row), product.right.along_terms(at, lane, panel),
          block(lane, panel, row, block_index));

  product.turned(lane, panel, row, block_index) = block(lane, panel, row, block_index);
  product.total(lane, panel, row) = 0.0F;
  product.total(lane, panel, row) += product.turned(lane, panel, row, blocks);
}

Side Product::multiply(const KernelKey& key, int side) {
  Side product{.right = Panels(operands, Slot::weight + side, key.form, key.dtype, depth, outputs)};

  // Forward, both sides share x. For dx each has its own gradient. dW reads its left transposed.
  const Operand& left =
      operands.buffer(Slot::x + (key.pass == Pass::input_gradient ? side : 0), 2, key.dtype);
  const Expr last_row = min(row, rows - 1);
  product.left(k, row) = key.pass == Pass::weight_gradient ? left(last_row, k) : left(k, last_row);

  if (dots.lanes > 0) {
    sum_dots(product);
  } else {
    sum_blocks(product, Halide::Float(key.shape_class == ShapeClass::deep ? 64 : 32));
  }
  return product;
}

Product::Product(const KernelKey& key, const Activation& activation, Dots dot_order)
    : shape_class(key.shape_class),
      dots(key.uses_dots() ? dot_order : Dots{}),
      rows(operands.integer(Integer::rows)),
      depth(operands.integer(Integer::depth)),
      outputs(operands.integer(Integer::outputs)),
      channels(operands, activation, column),
      output{.stage = Func("output"), .slots = {Slot::y}} {
  if (dots.lanes > 0) {
    term = RDom(0, dots.run, 0, ceil_div(depth, dots.lanes * dots.run), "term");
    blocks = RDom(0, dots.lanes, "blocks");
  } else if (key.shape_class == ShapeClass::shallow) {
    term = RDom(0, depth, "term");
  } else {
    term = RDom(0, kDepthBlock, "term");
    term.where(term < depth - block_index * kDepthBlock);
    // In 64 bits, because rounding a depth of 2³¹ − 1 up would overflow.
    blocks =
        RDom(0, Halide::cast<int>(ceil_div(Halide::cast<int64_t>(depth), kDepthBlock)), "blocks");
  }
  if (dots.lanes == 0)
    term.where(likely(panel < ceil_div(outputs, kPanelWidth)));  // saves the work

  std::vector<Expr> sums;
  const int count = sides_of(key.op);
  for (int side = 0; side < count; ++side) {
    sides.push_back(multiply(key, side));
    sums.push_back(
        cast<float>(sides.back().total(column % kPanelWidth, column / kPanelWidth, row)));
  }
  output.stage(column, row) = narrow(
      key.dtype, key.pass == Pass::forward ? channels.finish_product(sums, key.dtype, column, row)
                 : count == 2              ? sums[0] + sums[1]
                                           : sums[0]);
}

}  // namespace lull::generators
