#include "ops/product.h"

#include "math/storage.h"

namespace lull::generators {

using detail::kDepthBlock;
using detail::kPanelWidth;

void Product::define_terms(const KernelKey& key) {
  if (dots.lanes > 0) {
    term = RDom(0, dots.run, 0, ceil_div(depth, dots.lanes * dots.run), "term");
    blocks = RDom(0, dots.lanes, "blocks");
    return;
  }
  if (key.form == Form::packed || key.form == Form::paired)
    terms_per_step_ = detail::terms_per_word(key.dtype);
  const int run = key.form == Form::paired ? 1 : terms_per_step_;
  if (shape_class == ShapeClass::shallow && !is_bare_) {
    term = RDom(0, run, 0, depth, "term");
  } else {
    term = RDom(0, run, 0, kDepthBlock / terms_per_step_, "term");
    term.where(term.y < (depth - block_index * kDepthBlock) / terms_per_step_);
    // Rounding a depth of 2³¹ − 1 up would overflow. With no terms, one block gives the zeros.
    blocks = RDom(0, max(depth - 1, 0) / kDepthBlock + 1, "blocks");
  }
  if (!is_thin(shape_class))
    term.where(likely(panel < ceil_div(outputs, kPanelWidth)));  // saves the work
}

Expr Product::load_left(const KernelKey& key, int side) {
  if (key.form == Form::paired) return operands.pairs(Slot::x, 2).bits({k, row});
  if (is_bare_ && dots.lanes > 0) return operands.buffer(Slot::x, 2)(k, row);
  if (is_bare_) return operands.buffer(Slot::x, 3)(0, k, row);  // either axis may be the dense one

  // Forward, both sides share x. For dx each has its own gradient. dW reads its left transposed.
  const Operand& left =
      operands.buffer(Slot::x + (key.pass == Pass::input_gradient ? side : 0), 2, key.dtype);
  const Expr last_row = min(row, rows - 1);
  return key.pass == Pass::weight_gradient ? left(last_row, k) : left(k, last_row);
}

void Product::sum_blocks(Side& product) const {
  const Expr step = Halide::unsafe_promise_clamped(
      block_index * (kDepthBlock / terms_per_step_) + term.y, 0, depth / terms_per_step_ - 1);
  const Expr at = step * terms_per_step_ + term.x;
  Func& block = product.block;
  block(lane, panel, row, block_index) = 0.0F;
  const Expr sum = block(lane, panel, row, block_index);
  block(lane, panel, row, block_index) =
      product.right.form == Form::paired
          ? fma_of_pairs(product.left(step, row), product.right.pairs(lane, step, panel), sum)
          : fma(product.left(at, row), product.right.values(lane, at, panel), sum);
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

/// The output is the running total, so the runtime may hand over the terms in parts.
void Product::accumulate() {
  const Side& product = sides.front();
  const Expr in_lane = column % kPanelWidth, in_panel = column / kPanelWidth;
  Expr goes_on = operands.integer(Integer::accumulates) != 0;
  if (dots.lanes == 0) goes_on = goes_on || blocks > 0;
  Func& sums = output.stage;
  sums(column, row) = Halide::undef<float>();
  sums(column, row) = if_else(goes_on, sums(column, row), 0.0F) +
                      (dots.lanes > 0 ? Expr(product.total(in_lane, in_panel, row))
                                      : product.block(in_lane, in_panel, row, blocks));
}

void Product::finish(const KernelKey& key) {
  const Halide::Type type = Halide::Float(shape_class == ShapeClass::deep ? 64 : 32);
  std::vector<Expr> sums;
  for (Side& product : sides) {
    Func& total = product.total;
    if (!blocks.defined()) {
      total(lane, panel, row) = product.block(lane, panel, row, 0);
    } else if (dots.lanes == 0) {
      total(lane, panel, row) = Halide::Internal::make_zero(type);
      total(lane, panel, row) += cast(type, product.block(lane, panel, row, blocks));
    }
    sums.push_back(cast<float>(total(column % kPanelWidth, column / kPanelWidth, row)));
  }
  output.stage(column, row) = narrow(
      key.dtype, key.pass == Pass::forward ? channels.finish_product(sums, key.dtype, column, row)
                 : sums.size() == 2        ? sums[0] + sums[1]
                                           : sums[0]);
}

Product::Product(const KernelKey& key, const Activation& activation, Dots dot_order)
    : shape_class(key.shape_class),
      dots(key.uses_dots() ? dot_order : Dots{}),
      rows(operands.integer(Integer::rows)),
      depth(operands.integer(Integer::depth)),
      outputs(operands.integer(Integer::outputs)),
      channels(operands, activation, column),
      output{.stage = Func("output"), .slots = {Slot::y}},
      is_bare_(is_bare_product(key)) {
  define_terms(key);
  for (int side = 0; side < sides_of(key.op); ++side) {
    Side& product = sides.emplace_back(
        Side{.right = Panels(operands, Slot::weight + side, key.form, key.dtype, depth, outputs)});
    product.left(k, row) = load_left(key, side);
    if (dots.lanes > 0) {
      sum_dots(product);
    } else {
      sum_blocks(product);
    }
  }
  if (is_bare_) {
    accumulate();
  } else {
    finish(key);
  }
}

}  // namespace lull::generators
