#include "operation.h"
#include "packed_weights.h"

namespace lull::pytorch {
namespace {

Frame rows_of(const at::Tensor& tensor) { return as_matrix(tensor, tensor.dim() - 1); }

at::Tensor new_result(const Call& call, const at::Tensor& x, const at::Tensor& weight) {
  TORCH_CHECK_VALUE(x.dim() > 0 && weight.dim() == 2,
                    "lull: expected an input [..., in] and a weight [out, in], got ", x.sym_sizes(),
                    " and ", weight.sym_sizes());
  c10::SymDimVector sizes(x.sym_sizes());
  sizes.back() = weight.sym_size(0);
  return call.allocate(sizes, x.scalar_type());
}

Tensor bias_of(Call& call, const at::Tensor& bias) {
  return bias.defined() ? call.float_input(bias, {at::DimVector(bias.sizes())}) : Tensor();
}

/// The weights of one call, all in one layout.
template <std::size_t count>
std::array<Weight, count> weights_of(Call& call, const std::array<at::Tensor, count>& tensors,
                                     bool may_transpose = true) {
  const bool transposes =
      may_transpose && std::ranges::all_of(tensors, [](const at::Tensor& weight) {
        return !weight.is_contiguous() && weight.stride(0) == 1;
      });
  std::array<Weight, count> views;
  std::ranges::transform(tensors, views.begin(), [&](const at::Tensor& weight) -> Weight {
    if (const PackedWeight* packed = packed_weight_in(weight)) return *packed;
    if (!transposes) return call.input(weight, {at::DimVector(weight.sizes())});
    return {call.input(weight, {{weight.size(1), weight.size(0)}, {1, 0}}), WeightLayout::in_out};
  });
  return views;
}

Tensors linear_forward(Call& call) {
  const auto [x, weight, bias] = call.operands<3>();
  const at::Tensor y = new_result(call, x, weight);
  const at::Tensor z =
      call.saves() && !call.is_identity() ? new_result(call, x, weight) : at::Tensor();
  call.run([&](Context& context) {
    const auto weights = weights_of<1>(call, {weight});
    const Frame out = rows_of(y);
    return linear(context, {call.input(x, rows_of(x)), weights[0], bias_of(call, bias)},
                  call.activation_along(weight.size(0)),
                  {Call::result(y, out), Call::result(z, out)});
  });
  return {y, z};
}

void linear_gradients(Call& call) {
  const auto [x, weight] = call.operands<2>();
  const at::Tensor dx = call.gradient(0);
  const at::Tensor dweight = call.gradient(1);
  const at::Tensor dbias = call.float_gradient(2);
  call.run([&](Context& context) {
    const auto weights = weights_of<1>(call, {weight}, /*may_transpose=*/!dweight.defined());
    const Frame in = rows_of(x), out = rows_of(call.dy());
    return linear_backward(
        context,
        {call.input(x, in), weights[0], call.input(call.saved(0), out), call.input(call.dy(), out)},
        call.activation_along(weight.size(0)),
        {Call::result(dx, in), Call::result(dweight, rows_of(weight)), Call::float_output(dbias)});
  });
}

Tensors gated_forward(Call& call) {
  const auto [x, gate_weight, up_weight, gate_bias, up_bias] = call.operands<5>();
  const at::Tensor y = new_result(call, x, gate_weight);
  const at::Tensor gate = call.saves() ? new_result(call, x, gate_weight) : at::Tensor();
  const at::Tensor up = call.saves() ? new_result(call, x, gate_weight) : at::Tensor();
  call.run([&](Context& context) {
    const auto weights = weights_of<2>(call, {gate_weight, up_weight});
    const Frame out = rows_of(y);
    return gated_linear(context,
                        {call.input(x, rows_of(x)), weights[0], weights[1],
                         bias_of(call, gate_bias), bias_of(call, up_bias)},
                        call.activation_along(gate_weight.size(0)),
                        {Call::result(y, out), Call::result(gate, out), Call::result(up, out)});
  });
  return {y, gate, up};
}

void gated_gradients(Call& call) {
  const auto [x, gate_weight, up_weight] = call.operands<3>();
  const at::Tensor dx = call.gradient(0);
  const at::Tensor dgate = call.gradient(1);
  const at::Tensor dup = call.gradient(2);
  const at::Tensor dgate_bias = call.float_gradient(3), dup_bias = call.float_gradient(4);
  call.run([&](Context& context) {
    const auto weights = weights_of<2>(call, {gate_weight, up_weight},
                                       /*may_transpose=*/!dgate.defined() && !dup.defined());
    const Frame in = rows_of(x), out = rows_of(call.dy());
    // Only the gate's gradients read `up`. If it was not saved, none of them is wanted.
    const Tensor gate = call.input(call.saved(0), out);
    const Tensor up = call.saved(1).defined() ? call.input(call.saved(1), out) : gate;
    return gated_linear_backward(
        context, {call.input(x, in), weights[0], weights[1], gate, up, call.input(call.dy(), out)},
        call.activation_along(gate_weight.size(0)),
        {Call::result(dx, in), Call::result(dgate, rows_of(gate_weight)),
         Call::result(dup, rows_of(up_weight)), Call::float_output(dgate_bias),
         Call::float_output(dup_bias)});
  });
}

}  // namespace

std::vector<Operation> product_operations() {
  return {{.name = "linear",
           .operands = {"Tensor x", "Tensor weight", "Tensor? bias"},
           .options = {},
           .forward = linear_forward,
           .backward = linear_gradients,
           .weights = 1},
          {.name = "gated_linear",
           .operands = {"Tensor x", "Tensor gate_weight", "Tensor up_weight", "Tensor? gate_bias",
                        "Tensor? up_bias"},
           .options = {},
           .forward = gated_forward,
           .backward = gated_gradients,
           .weights = 2}};
}

}  // namespace lull::pytorch
