#include "api/linear_call.h"

#include "api/backend.h"
#include "api/recorder.h"
#include "checks/parameters.h"

namespace lull::detail {

LinearCall::LinearCall(ContextState& context, Op op, KernelTable kernels, const Tensor& x)
    : context_(context),
      op_(op),
      kernels_(kernels),
      checker_(context.device.get()),
      x_shape_(x.shape()),
      x_(checker_.input("x", x)),
      y_shape_(x.shape()) {
  require(x_shape_.rank() > 0, "x: expected the shape [..., in], got []");
}

void LinearCall::check_weights(const Named<Weight>& first, const Named<Weight>& second) {
  const RightOperand& model = weights_[0].right;
  for (int side = 0; side < sides_of(op_); ++side) {
    const auto& [name, given] = side == 0 ? first : second;
    const CheckedWeight& weight = weights_[side] = check_weight(checker_, name, *given);
    const RightOperand& right = weight.right;
    require(right.depth == x_.width, name, ": expected ",
            weight.layout == WeightLayout::out_in ? "[out, in]" : "[in, out]",
            " with in = ", x_.width, " to match x ", x_shape_, ", got ", weight.shape());
    // On a CPU, f32 activations go with weights of any type.
    const DType type =
        x_.dtype == DType::f32 && !checker_.is_on_device() ? model.format->dtype : x_.dtype;
    require(right.format->dtype == type, name, ": expected the type ", type, ", got ",
            right.format->dtype);
    require(right.order == model.order, name, ": expected the layout of ", first.name, ", ",
            name_of(model.layout()), ", got ", name_of(right.layout()));
    require(right.outputs == model.outputs, name, ": expected ", model.outputs, " outputs like ",
            first.name, ", got ", right.outputs);
  }
  y_shape_[y_shape_.rank() - 1] = model.outputs;
  bias_shape_ = {model.outputs};
}

void LinearCall::record(std::string_view pass, const Parameters& parameters) const {
  if (!context_.recorder) return;
  const RightOperand& right = weights_[0].right;
  const CallRecord call{.op = op_,
                        .pass = pass,
                        .dtype = x_.dtype,
                        .shape = {x_.rows, x_.width, right.outputs},
                        .weights = name_of(right.layout()),
                        .weight_dtype = right.format->name.text};
  context_.recorder->add(context_, checker_, call, parameters);
}

void LinearCall::forward(const std::array<ForwardSide, kMaxSides>& sides, const ActivationView& act,
                         const Tensor& y) {
  check_weights(sides[0].weight, sides[1].weight);
  const CheckedParameters parameters(checker_, act, y_shape_,
                                     channels_of(y_shape_, Layout::channels_last));

  ProductCall call{.op = op_,
                   .kernels = kernels_,
                   .role = ProductRole::forward,
                   .left = {x_},
                   .parameters = &parameters};
  for (int i = 0; i < sides_of(op_); ++i) {
    call.right[i] = weights_[i].right;
    call.bias[i] = checker_.optional_input(sides[i].bias.name, *sides[i].bias.operand,
                                           {bias_shape_, DType::f32});
  }
  const Expected like_y{y_shape_, x_.dtype};
  call.y = checker_.output("y", y, like_y);
  for (int i = 0; i < sides_of(op_); ++i)
    call.saved[i] = checker_.optional_output(sides[i].saved.name, *sides[i].saved.operand, like_y);

  PlannedProduct product;
  product.plan(context_, call);
  product.run();
  record(call.saved[0].is_present ? "training" : "forward", parameters);
}

// dz, the gradient of each side's pre-activation, with the biases' and the parameters' gradients
// dx = Σ dz·W, and for each side dW = dzᵀ·x
void LinearCall::backward(const std::array<BackwardSide, kMaxSides>& sides, const Tensor& dy,
                          const ActivationView& act, const Tensor& dx) {
  const int count = sides_of(op_);
  const bool dz_is_dy = count == 1 && act.name.hash == Identity::kName.hash;
  check_weights(sides[0].weight, sides[1].weight);
  const Expected like_y{y_shape_, x_.dtype};
  const Matrix upstream = checker_.input("dy", dy, like_y);
  std::array<Matrix, kMaxSides> saved, dweight;
  for (int i = 0; i < count; ++i) {
    const auto& [name, given] = sides[i].saved;
    saved[i] = dz_is_dy && !given->is_present() ? upstream : checker_.input(name, *given, like_y);
  }
  CheckedParameters parameters(checker_, act, y_shape_,
                               channels_of(y_shape_, Layout::channels_last));

  ElementwiseCall for_dz{op_, kernels_, parameters, saved, upstream};
  ProductCall for_dx{.op = op_,
                     .kernels = kernels_,
                     .role = ProductRole::input_gradient,
                     .y = checker_.optional_output("dx", dx, {x_shape_, x_.dtype})};
  bool needs_dz = dx.is_present(), needs_sums = false;
  for (int i = 0; i < count; ++i) {
    const BackwardSide& side = sides[i];
    dweight[i] = checker_.optional_output(side.dweight.name, *side.dweight.operand,
                                          {weights_[i].shape(), weights_[i].right.format->dtype});
    const Matrix dbias =
        checker_.optional_output(side.dbias.name, *side.dbias.operand, {bias_shape_, DType::f32});
    for_dz.dbias[i] = reinterpret_cast<float*>(dbias.data);
    if (dweight[i].is_present) require_summable(side.dweight.name, upstream.rows);
    needs_dz = needs_dz || dweight[i].is_present;
    needs_sums = needs_sums || dbias.is_present;
  }
  if (dx.is_present()) require_summable("dx", upstream.width);
  parameters.check_gradients(checker_, upstream.size());

  std::array<std::optional<ProductCall>, kMaxSides> for_dweight;
  std::array<PlannedProduct, kMaxSides + 1> products;
  for (int i = 0; i < count; ++i) {
    if (needs_dz && !dz_is_dy)
      for_dz.y[i] = context_.take_scratch(upstream.rows, upstream.width,
                                          PlannedProduct::gradient_type(context_, x_.dtype));
    const Matrix& dz = for_dx.left[i] = dz_is_dy ? upstream : for_dz.y[i];
    for_dx.right[i] = weights_[i].right.transposed();
    if (!dweight[i].is_present) continue;
    const bool by_output = weights_[i].layout == WeightLayout::out_in;
    for_dweight[i] = {
        .op = op_,
        .kernels = kernels_,
        .role = ProductRole::weight_gradient,
        .left = {by_output ? dz : x_},
        .right = {RightOperand::plain(by_output ? x_ : dz, RightOperand::Order::in_out)},
        .y = dweight[i]};
    products[i + 1].plan(context_, *for_dweight[i]);
  }
  if (dx.is_present()) products[0].plan(context_, for_dx);

  if (for_dz.y[0].is_present || needs_sums || parameters.wants_gradients())
    plan(context_, for_dz).run();
  for (const PlannedProduct& product : products) product.run();
  record("backward", parameters);
}

}  // namespace lull::detail
