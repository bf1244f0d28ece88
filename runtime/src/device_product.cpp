#include "device_product.h"

namespace lull::detail {

DeviceProduct::DeviceProduct(ContextState& context, Op op, Table<Kernel> kernels,
                             const ProductOperands& operands)
    : context_(context), operands_(operands), kernel_(context.find(kernels, key(op))) {
  const Parameters* parameters = operands.parameters;
  if (parameters != nullptr) parameters->check_against(kernel_);
  if (kernel_.route.prefers_cublas && plan_cublas())
    epilogue_.emplace(context, op, kernels, Pass::forward, sums_, *parameters);
}

KernelKey DeviceProduct::key(Op op) const {
  const auto& [pass, left, right, y, parameters, bias, saved] = operands_;
  KernelKey key{.op = op,
                .pass = pass,
                .activation = parameters != nullptr ? parameters->name() : Identity::kName,
                .dtype = y.dtype,
                .form = right[0].form,
                .shape_class = product_class(y.rows, operands_.depth())};
  if (key.shape_class == ShapeClass::few_terms) key.shape_class = ShapeClass::shallow;
  for (int side = 0; side < kMaxSides && key.uses_dots(); ++side) {
    if (!left[side].is_aligned() || !right[side].memory.is_aligned())
      key.shape_class = ShapeClass::general;
  }
  return key;
}

Multiplication DeviceProduct::multiplication(int side) const {
  const auto& [pass, left, right, y, parameters, bias, saved] = operands_;
  if (pass == Pass::forward) return {left[0], false, right[side], sums_.x[side], false};
  return {left[side], pass == Pass::weight_gradient, right[side], y, side > 0};
}

bool DeviceProduct::plan_cublas() {
  const auto& [pass, left, right, y, parameters, bias, saved] = operands_;
  const int sides = operands_.sides();
  sums_ = {.y = {y}, .bias = bias};
  for (int side = 0; side < sides && pass == Pass::forward; ++side) {
    // The epilogue works in place where it can.
    sums_.x[side] = saved[side].is_present ? saved[side]
                    : side == 0 ? y
                                : Matrix::dense(context_.take_scratch(y.size(), y.dtype), y.rows,
                                                y.width, y.dtype);
    if (bias[side].is_present) sums_.saved[side] = saved[side];
  }
  uses_cublas_ = true;
  for (int side = 0; side < sides; ++side)
    uses_cublas_ = uses_cublas_ && context_.device->can_multiply(multiplication(side));
  if (!uses_cublas_ || pass != Pass::forward) return false;
  return parameters->name().hash != Identity::kName.hash || sides == 2 || bias[0].is_present ||
         saved[0].is_present;
}

void DeviceProduct::run() const {
  if (!uses_cublas_) return run_fused();
  for (int side = 0; side < operands_.sides(); ++side)
    context_.device->multiply(multiplication(side));
  if (epilogue_) epilogue_->run();
}

void DeviceProduct::run_fused() const {
  const std::int64_t depth = operands_.depth();
  for_each_piece(operands_.y.rows, operands_.y.width, context_.piece_limit,
                 [&](const Piece& piece) {
                   Arguments arguments;
                   arguments[Integer::rows] = static_cast<int>(piece.rows);
                   arguments[Integer::depth] = static_cast<int>(depth);
                   arguments[Integer::outputs] = static_cast<int>(piece.width);
                   operands_.describe_result(arguments, piece);
                   for (int side = 0; side < operands_.sides(); ++side) {
                     describe(arguments[Slot::x + side], operands_.left[side],
                              operands_.left_piece(piece.row, piece.rows, 0, depth));
                     operands_.right[side]
                         .part({0, piece.column, depth, piece.width})
                         .describe(arguments[Slot::weight + side]);
                   }
                   context_.run(kernel_, arguments, 0, 1);
                 });
}

}  // namespace lull::detail
