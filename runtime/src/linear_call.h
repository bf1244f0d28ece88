// linear and gated_linear differ only in having one side or two, so both come through here.
#pragma once

#include "blocked_product.h"
#include "device_product.h"

namespace lull::detail {

/// A product that does nothing until it is planned.
class ProductCall {
 public:
  /// Finds the kernels and writes nothing.
  template <Op op>
  void plan(ContextState& context, const ProductOperands& operands) {
    if (context.device) {
      on_device_.emplace(context, op, kernels_of<op>(), operands);
    } else {
      on_cpu_.emplace(context, op, kernels_of<op>(), operands);
    }
  }

  void run() const {
    if (on_cpu_) on_cpu_->run();
    if (on_device_) on_device_->run();
  }

 private:
  std::optional<BlockedProduct> on_cpu_;
  std::optional<DeviceProduct> on_device_;
};

template <class Operand>
struct Named {
  const char* name;
  const Operand* operand;
};

/// One product's operands, as the caller gave them.
struct ForwardSide {
  Named<Weight> weight;
  Named<Tensor> bias, saved;
};

struct BackwardSide {
  Named<Weight> weight;
  Named<Tensor> saved, dweight, dbias;
};

/// The operands that forward and backward share, checked against each other.
struct LinearOperands {
  LinearOperands(Checker& checker, const Tensor& input, std::span<const Named<Weight>> given);

  [[nodiscard]] CallRecord record(Op op, std::string_view pass) const {
    return {.op = op,
            .pass = pass,
            .dtype = x.dtype,
            .shape = {x.rows, x.width, bias_shape[0]},
            .weights = name_of(weights[0].right.form),
            .weight_dtype = name_of(weight_type())};
  }
  [[nodiscard]] DType weight_type() const { return weights[0].right.memory.dtype; }

  Matrix x;
  std::array<CheckedWeight, kMaxSides> weights{};
  Shape y_shape, bias_shape;
};

template <Op op>
void linear_forward(ContextState& context, const Tensor& x,
                    const std::array<ForwardSide, sides_of(op)>& sides, const ActivationView& act,
                    const Tensor& y) {
  constexpr int kSides = sides_of(op);
  Checker checker(context.device.get());
  const std::array weights{sides.front().weight, sides.back().weight};
  const LinearOperands operands(checker, x, std::span(weights).first(kSides));
  const Parameters parameters(checker, act, operands.y_shape,
                              channels_of(operands.y_shape, Layout::channels_last));

  ProductOperands product{.pass = Pass::forward, .left = {operands.x}, .parameters = &parameters};
  for (int i = 0; i < kSides; ++i) {
    product.right[i] = operands.weights[i].right;
    product.bias[i] = checker.optional_input(sides[i].bias.name, *sides[i].bias.operand,
                                             {operands.bias_shape, DType::f32});
  }
  const Expected like_y{operands.y_shape, x.dtype()};
  product.y = checker.output("y", y, like_y);
  for (int i = 0; i < kSides; ++i) {
    product.saved[i] =
        checker.optional_output(sides[i].saved.name, *sides[i].saved.operand, like_y);
  }
  ProductCall call;
  call.plan<op>(context, product);
  call.run();
  if (context.recorder)
    context.recorder->add(operands.record(op, product.saved[0].is_present ? "training" : "forward"),
                          parameters);
}

/// The product for a weight's gradient, from x and the gradient dz of that side's pre-activation.
ProductOperands weight_gradient(const Matrix& x, const Matrix& dz, WeightLayout layout,
                                const Matrix& dweight);

template <Op op>
void linear_backward(ContextState& context, const Tensor& x,
                     const std::array<BackwardSide, sides_of(op)>& sides, const Tensor& dy,
                     const ActivationView& act, const Tensor& dx) {
  constexpr int kSides = sides_of(op);
  const bool is_plain = kSides == 1 && act.name.hash == Identity::kName.hash;  // then dz is dy
  Checker checker(context.device.get());
  const std::array weights{sides.front().weight, sides.back().weight};
  const LinearOperands operands(checker, x, std::span(weights).first(kSides));
  const Expected like_y{operands.y_shape, x.dtype()};

  ElementwiseOperands stage{.dy = checker.input("dy", dy, like_y)};
  for (int i = 0; i < kSides; ++i) {
    const auto& [name, saved] = sides[i].saved;
    stage.x[i] = is_plain && !saved->is_present() ? stage.dy : checker.input(name, *saved, like_y);
  }
  Parameters parameters(checker, act, operands.y_shape,
                        channels_of(operands.y_shape, Layout::channels_last));

  ProductOperands for_dx{.pass = Pass::input_gradient,
                         .y = checker.optional_output("dx", dx, {x.shape(), x.dtype()})};
  std::array<Matrix, kSides> dweights;
  bool needs_dz = dx.is_present();
  bool needs_sums = false;
  for (int i = 0; i < kSides; ++i) {
    const auto& [weight, saved, dweight, dbias] = sides[i];
    dweights[i] = checker.optional_output(dweight.name, *dweight.operand,
                                          {operands.weights[i].shape(), operands.weight_type()});
    const Matrix sums =
        checker.optional_output(dbias.name, *dbias.operand, {operands.bias_shape, DType::f32});
    stage.dbias[i] = reinterpret_cast<float*>(sums.data);
    if (dweights[i].is_present) require_summable(dweight.name, stage.dy.rows);
    needs_dz = needs_dz || dweights[i].is_present;
    needs_sums = needs_sums || sums.is_present;
  }
  if (dx.is_present()) require_summable("dx", stage.dy.width);
  parameters.check_gradients(checker, stage.dy.size());

  const DType dz_type = context.device ? x.dtype() : DType::f32;  // cuBLASLt takes only one type
  std::array<ProductCall, kSides + 1> products;
  for (int i = 0; i < kSides; ++i) {
    if (needs_dz && !is_plain) {
      stage.y[i] = Matrix::dense(context.take_scratch(stage.dy.size(), dz_type), stage.dy.rows,
                                 stage.dy.width, dz_type);
    }
    for_dx.left[i] = is_plain ? stage.dy : stage.y[i];
    for_dx.right[i] = operands.weights[i].right.transposed();
    if (!dweights[i].is_present) continue;
    products[i + 1].template plan<Op::product>(
        context,
        weight_gradient(operands.x, for_dx.left[i], operands.weights[i].layout, dweights[i]));
  }
  if (dx.is_present()) products[0].template plan<op>(context, for_dx);

  if (stage.y[0].is_present || needs_sums || parameters.wants_gradients()) {
    ElementwiseCall::plan<op>(context, Pass::backward, stage, parameters).run();
  }
  for (const ProductCall& product : products) product.run();
  if (context.recorder) context.recorder->add(operands.record(op, "backward"), parameters);
}

}  // namespace lull::detail
