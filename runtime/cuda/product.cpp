#include "cuda/product.h"

#include "cuda/sweeps.h"

namespace lull::detail::cuda {
namespace {

GpuProductKey key_for(const ProductCall& call) {
  const RightLayout layout = call.right[0].layout();
  ProductClass shape_class = product_class(call.y.rows, call.depth());
  if (shape_class == ProductClass::few_terms) shape_class = ProductClass::shallow;
  for (int side = 0; side < call.sides() && uses_dots(layout, shape_class); ++side) {
    // Dot products take wide loads.
    if (!call.left[side].is_aligned() || !call.right[side].matrix().is_aligned())
      shape_class = ProductClass::general;
  }
  return {call.op,
          call.role,
          call.parameters != nullptr ? call.parameters->activation() : Identity::kName,
          call.y.dtype,
          layout,
          shape_class};
}

}  // namespace

Product::Product(ContextState& context, const ProductCall& call)
    : context_(context),
      call_(call),
      fused_(context.find(
          call.role == ProductRole::weight_gradient ? kernels_of<Helper::product>() : call.kernels,
          key_for(call))) {
  if (fused_.knobs.cublas != 0) plan_cublas();
}

Multiplication Product::multiplication(int side) const {
  if (after_cublas_)
    return {call_.left[0], false, call_.right[side], after_cublas_->x[side], false};
  return {call_.left[side], call_.role == ProductRole::weight_gradient, call_.right[side], call_.y,
          side > 0};
}

void Product::plan_cublas() {
  const Matrix& y = call_.y;
  if (call_.role == ProductRole::forward) {
    ElementwiseCall& epilogue =
        after_cublas_.emplace(ElementwiseCall{call_.op, call_.kernels, *call_.parameters});
    epilogue.y = {y};
    epilogue.bias = call_.bias;
    for (int side = 0; side < call_.sides(); ++side) {
      // The epilogue works in place where it can.
      const Matrix& saved = call_.saved[side];
      epilogue.x[side] = saved.is_present ? saved
                         : side == 0      ? y
                                          : context_.take_scratch(y.rows, y.width, y.dtype);
      if (call_.bias[side].is_present) epilogue.saved[side] = saved;
    }
  }
  uses_cublas_ = true;
  for (int side = 0; side < call_.sides(); ++side)
    uses_cublas_ = uses_cublas_ && context_.device->can_multiply(multiplication(side));
  if (!uses_cublas_ || !after_cublas_) return;

  const bool is_bare = call_.parameters->activation().hash == Identity::kName.hash &&
                       call_.sides() == 1 && !call_.bias[0].is_present &&
                       !call_.saved[0].is_present;
  if (!is_bare)
    epilogue_.emplace(context_, *after_cublas_, plan_elementwise(*after_cublas_, context_.machine));
}

void Product::run() const {
  if (!uses_cublas_) {
    for_each_region(call_.y.rows, call_.y.width, context_.machine.max_extent,
                    [&](const Region& region) { run_fused(region); });
    return;
  }
  for (int side = 0; side < call_.sides(); ++side) context_.device->multiply(multiplication(side));
  if (epilogue_) epilogue_->run();
}

void Product::run_fused(const Region& region) const {
  const Range terms{0, call_.depth()};
  GpuProductArguments arguments{.sizes = {static_cast<int>(region.rows),
                                          static_cast<int>(terms.count),
                                          static_cast<int>(region.width)}};
  for (int side = 0; side < call_.sides(); ++side) {
    arguments.left[side] =
        call_.left[side].buffer(call_.left_region({region.row, region.rows}, terms));
    arguments.right[side] = call_.right[side].part(terms, {region.column, region.width}).buffer();
  }
  call_.describe(arguments.epilogue, region);
  context_.run(context_.caller, fused_, arguments);
}

}  // namespace lull::detail::cuda
