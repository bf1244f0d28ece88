#include "product/algorithm.h"

#include "activations/list.h"
#include "math/storage.h"
#include "sweep/epilogue.h"

namespace lull::generators {

using detail::kDepthBlock;
using detail::kPanelWidth;

void Product::define_terms(Operands& operands, const detail::ProductSizes& sizes,
                           bool is_one_block) {
  rows = operands.scalar(sizes.rows);
  depth = operands.scalar(sizes.depth);
  outputs = operands.scalar(sizes.outputs);
  if (dots.lanes > 0) {
    term = RDom(0, dots.run, 0, ceil_div(depth, dots.lanes * dots.run), "term");
    blocks = RDom(0, dots.lanes, "blocks");
    return;
  }
  if (layout == RightLayout::packed || layout == RightLayout::paired)
    terms_per_step_ = format.block_terms;
  const int run = layout == RightLayout::paired ? 1 : terms_per_step_;
  if (is_one_block) {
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

void Product::add_side(Operands& operands, const Expr& left, const Buffer<3>& right) {
  Side& product =
      sides.emplace_back(Side{.right = Panels(operands, right, layout, format, depth, outputs)});
  product.left(k, row) = left;
  dots.lanes > 0 ? sum_dots(product) : sum_blocks(product);
}

void Product::sum_blocks(Side& product) const {
  const Expr step = Halide::unsafe_promise_clamped(
      block_index * (kDepthBlock / terms_per_step_) + term.y, 0, depth / terms_per_step_ - 1);
  const Expr at = step * terms_per_step_ + term.x;
  Func& block = product.block;
  block(lane, panel, row, block_index) = 0.0F;
  const Expr sum = block(lane, panel, row, block_index);
  block(lane, panel, row, block_index) =
      layout == RightLayout::paired
          ? blocks_of(format).multiply_add(product.left(step, row),
                                           product.right.blocks(lane, step, panel), sum)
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

Product::Product(Operands& operands, const CpuProductKey& key, Dots dot_order)
    : format(*key.format),
      layout(key.layout),
      shape_class(key.shape_class),
      dots(uses_dots(layout, shape_class) ? dot_order : Dots{}),
      channels(operands, column) {
  const auto& args = operands.bind<detail::CpuProductArguments>();
  weights = &args.right;
  define_terms(operands, args.sizes, /*is_one_block=*/false);
  const Expr left =
      layout == RightLayout::paired
          ? operands.raw_buffer(args.left_rows, 2, blocks_of(format).type()).bits({k, row})
      : dots.lanes > 0 ? operands.buffer(args.left_rows)(k, row)
                       : operands.buffer(args.left_strided)(0, k, row);
  add_side(operands, left, args.right);

  // The output is the running total, so the runtime may hand over the terms in parts.
  const Side& product = sides.front();
  const Expr in_lane = column % kPanelWidth, in_panel = column / kPanelWidth;
  Expr goes_on = operands.scalar(args.accumulates) != 0;
  if (dots.lanes == 0) goes_on = goes_on || blocks > 0;
  Func& sums = output.stage;
  sums(column, row) = Halide::undef<float>();
  sums(column, row) = if_else(goes_on, sums(column, row), 0.0F) +
                      (dots.lanes > 0 ? Expr(product.total(in_lane, in_panel, row))
                                      : product.block(in_lane, in_panel, row, blocks));
  output.fields = {&args.sums};
}

Expr Product::total_of(Side& product) const {
  const Halide::Type type = Halide::Float(shape_class == ProductClass::deep ? 64 : 32);
  Func& total = product.total;
  if (!blocks.defined()) {
    total(lane, panel, row) = product.block(lane, panel, row, 0);
  } else if (dots.lanes == 0) {
    total(lane, panel, row) = cast(type, 0);
    total(lane, panel, row) += cast(type, product.block(lane, panel, row, blocks));
  }
  return cast<float>(total(column % kPanelWidth, column / kPanelWidth, row));
}

Product::Product(Operands& operands, const GpuProductKey& key, Dots dot_order)
    : format(detail::format_of(key.dtype)),
      layout(key.layout),
      shape_class(key.shape_class),
      dots(uses_dots(layout, shape_class) ? dot_order : Dots{}),
      channels(operands, column) {
  using enum detail::ProductRole;
  const auto& args = operands.bind<detail::GpuProductArguments>();
  define_terms(operands, args.sizes, shape_class == ProductClass::shallow);
  const Expr last_row = min(row, rows - 1);
  std::vector<Expr> sums;
  for (int side = 0; side < sides_of(key.op); ++side) {
    const Operand& left =
        operands.buffer(args.left[key.role == input_gradient ? side : 0], key.dtype);
    add_side(operands, key.role == weight_gradient ? left(last_row, k) : left(k, last_row),
             args.right[side]);
    sums.push_back(total_of(sides.back()));
  }

  Expr y = sums.size() == 2 ? sums[0] + sums[1] : sums[0];
  if (key.role == forward) {
    channels.use(activation_named(key.activation.text), args.epilogue.act);
    Element here(operands, key.dtype, column, row);
    const Expr finished = epilogue(channels, args.epilogue, sums, here);
    y = here.with_writes(finished);
  }
  output.stage(column, row) = narrow(key.dtype, y);
  output.fields = {&args.epilogue.y};
}

}  // namespace lull::generators
