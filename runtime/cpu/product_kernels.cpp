#include "cpu/product_kernels.h"

#include "abi/staging.h"
#include "abi/sum.h"

namespace lull::detail::cpu {
namespace {

using Order = RightOperand::Order;

/// A few rows do not repay packing, so they read a weight as it is.
bool is_worth_packing(const ProductCall& call) {
  const RightOperand& right = call.right[0];
  const bool streams = right.order == Order::in_out && call.left[0].dtype != DType::bf16;
  return right.has_crosswise_blocks() ||
         (right.order != Order::panels && call.y.rows > (streams ? kSomeRows : kFewRows));
}

bool may_pair(const ProductCall& call) {
  return call.left[0].dtype == DType::bf16 && call.role != ProductRole::weight_gradient &&
         (call.right[0].order == Order::panels || is_worth_packing(call));
}

ProductKernels::Multiplier find_multiplier(const ContextState& context, const ProductCall& call,
                                           RightLayout layout) {
  const auto find = [&](ProductClass shape_class) {
    return &context.find(kernels_of<Helper::product>(),
                         CpuProductKey{call.right[0].format, layout, shape_class});
  };
  const ProductClass own =
      product_class(call.y.rows, std::min<std::int64_t>(call.depth(), kDeepDepth));
  if (has_few_rows(own)) return {.rest = find(own)};
  if (layout == RightLayout::in_out) return {.rest = find(ProductClass::few_rows)};
  return {.tiles = find(own), .rest = find(ProductClass::few_rows)};
}

}  // namespace

ProductKernels::ProductKernels(ContextState& context, const ProductCall& call)
    : packer(context, call.right[0], is_worth_packing(call), may_pair(call)) {
  const auto find = [&](Conversion conversion, DType dtype) {
    return &context.find(kernels_of<Helper::product>(), ConvertKey{conversion, dtype});
  };
  const Matrix &left = call.left[0], &y = call.y;
  if (call.role == ProductRole::forward) {
    epilogue = &context.find(
        call.kernels, ElementwiseKey{call.op, Pass::forward, call.parameters->activation(), y.dtype,
                                     Form::columns});
  } else if (y.dtype != DType::f32) {
    narrow = find(Conversion::narrow, y.dtype);
  }

  const RightLayout layout = packer.packs() ? RightLayout::packed : call.right[0].layout();
  singly = find_multiplier(context, call, layout);
  if (packer.measures()) {
    in_pairs = find_multiplier(context, call, RightLayout::paired);
    pair = find(Conversion::pair, left.dtype);
  }
  // A transpose has each term in a cache line of its own, and often all in one set.
  const bool is_scattered =
      call.role == ProductRole::weight_gradient && call.depth() > kFewTerms && y.rows > kFewRows;
  const bool needs_padding =
      layout == RightLayout::packed && call.right[0].padded_depth() > call.depth();
  if (left.dtype != DType::f32 || is_scattered || needs_padding)
    widen = find(Conversion::widen, left.dtype);
  if (call.depth() > kDeepDepth)
    total = &context.find(kernels_of<Helper::sum>(), SumKey{Form::columns});
}

ProductShape ProductKernels::shape(const ProductCall& call) const {
  return {.rows = call.y.rows,
          .depth = call.depth(),
          .outputs = call.y.width,
          .format = call.right[0].format,
          .sides = call.sides(),
          .adds_sides = call.role != ProductRole::forward,
          .copies_left = widen != nullptr,
          .packs_right = packer.packs(),
          .rereads_right = call.right[0].order == Order::in_out,
          .has_epilogue = epilogue != nullptr || narrow != nullptr};
}

}  // namespace lull::detail::cpu
