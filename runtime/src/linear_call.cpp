#include "linear_call.h"

namespace lull::detail {

LinearOperands::LinearOperands(Checker& checker, const Tensor& input,
                               std::span<const Named<Weight>> given)
    : x(checker.input("x", input)), y_shape(input.shape()) {
  require(y_shape.rank() > 0, "x: expected the shape [..., in], got []");
  const RightOperand& first = weights[0].right;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const char* name = given[i].name;
    const CheckedWeight& weight = weights[i] = check_weight(checker, name, *given[i].operand);
    require(weight.right.depth == x.width, name, ": expected ",
            weight.layout == WeightLayout::out_in ? "[out, in]" : "[in, out]",
            " with in = ", x.width, " to match x ", input.shape(), ", got ", weight.shape());
    // On a CPU, f32 activations go with weights of any type.
    const DType type = x.dtype == DType::f32 && !checker.is_on_device() ? weight_type() : x.dtype;
    require(weight.right.memory.dtype == type, name, ": expected the type ", type, ", got ",
            weight.right.memory.dtype);
    require(weight.right.form == first.form, name, ": expected the layout of ", given[0].name, ", ",
            name_of(first.form), ", got ", name_of(weight.right.form));
    require(weight.right.outputs == first.outputs, name, ": expected ", first.outputs,
            " outputs like ", given[0].name, ", got ", weight.right.outputs);
  }
  y_shape[y_shape.rank() - 1] = first.outputs;
  bias_shape = {first.outputs};
}

ProductOperands weight_gradient(const Matrix& x, const Matrix& dz, WeightLayout layout,
                                const Matrix& dweight) {
  const bool by_output = layout == WeightLayout::out_in;
  return {.pass = Pass::weight_gradient,
          .left = {by_output ? dz : x},
          .right = {RightOperand::from(by_output ? x : dz, Form::in_out)},
          .y = dweight};
}

}  // namespace lull::detail
