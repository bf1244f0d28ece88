#include "api/norm_call.h"

#include "api/backend.h"
#include "api/recorder.h"
#include "checks/parameters.h"

namespace lull::detail {
namespace {

/// A workload has a row norm as rows x width, and images as N x C x ..., whatever their layout.
/// It pads the last dimension, so with padding that one stays apart.
CallRecord record_of(const NormView& view, const Matrix& x, std::string_view pass, bool is_padded) {
  if (!has_images(view.op)) return {view.op, pass, x.dtype, {view.rows, view.width}};
  const bool is_first = view.form == Form::rows;
  const Shape shape = is_first && is_padded
                          ? Shape{view.images, view.rows, view.width / x.width, x.width}
                          : Shape{view.images, view.members(), view.length()};
  return {view.op,
          pass,
          x.dtype,
          shape,
          is_first ? Layout::channels_first : Layout::channels_last,
          view.op == Op::group_norm ? view.groups : 0};
}

}  // namespace

NormCall::NormCall(ContextState& context, KernelTable kernels, const Tensor& x)
    : context_(context),
      kernels_(kernels),
      checker_(context.device.get()),
      like_x_{x.shape(), x.dtype()},
      x_(checker_.input("x", x)) {}

float* NormCall::check_vector(const char* name, const Tensor& tensor, const Shape& shape, Use use) {
  if (!tensor.is_present()) return nullptr;
  const Expected expected{shape, DType::f32};
  const Matrix matrix = use == Use::output ? checker_.output(name, tensor, expected)
                                           : checker_.input(name, tensor, expected);
  require_dense(name, matrix);
  return reinterpret_cast<float*>(matrix.data);
}

void NormCall::check_statistics(NormInputs& call, const NormOperands& given, Use use) {
  const auto check = [&](const char* name, const Tensor& tensor) {
    require(use == Use::output || tensor.is_present(), name,
            ": expected what the forward pass saved, got none");
    float* values = check_vector(name, tensor, tensor.shape(), use);
    require(!tensor.is_present() || product_from(tensor.shape(), 0) == call.view.statistics(), name,
            ": expected ", call.view.statistics(), " values, got ", tensor.shape());
    return values;
  };
  const bool is_softmax = call.view.op == Op::softmax;
  if (call.view.op != Op::rms_norm) call.center = check(is_softmax ? "max" : "mean", given.center);
  call.scale = check(is_softmax ? "rsum" : "rstd", given.scale);
}

NormInputs NormCall::check_weights(const NormView& view, const NormOperands& given) {
  if (given.measures && view.statistics() > 0)
    require_summable("x", view.terms() * view.group_size);
  return {.kernels = kernels_,
          .view = view,
          .x = x_,
          .weight = check_vector("weight", given.weight, view.weight_shape, Use::input),
          .bias = check_vector("bias", given.bias, view.weight_shape, Use::input),
          .measures = given.measures};
}

template <class Call>
void NormCall::run_and_record(Call& call, const NormView& view, std::string_view pass) {
  const bool is_dense = std::ranges::all_of(call.tensors(), &Matrix::is_dense);
  call.view.fit_to_memory(x_.width, is_dense, call.parameters->draws());
  run(context_, call);
  if (context_.recorder)
    context_.recorder->add(context_, checker_, record_of(view, x_, pass, !is_dense),
                           *call.parameters);
}

void NormCall::forward(const NormView& view, const NormOperands& given, const ActivationView& act) {
  require(given.eps >= 0, "eps: expected 0 or more, got ", given.eps);
  require(given.momentum >= 0 && given.momentum <= 1, "momentum: expected 0 to 1, got ",
          given.momentum);
  NormForwardCall call{check_weights(view, given)};
  const CheckedParameters parameters(checker_, act, like_x_.shape, view.channels);
  call.parameters = &parameters;
  call.eps = given.eps;
  call.momentum = given.momentum;

  const auto check_running = [&](const char* name, const Tensor& tensor) {
    require(given.measures || tensor.is_present(), name,
            ": expected a tensor for inference, got none");
    return check_vector(name, tensor, view.weight_shape, given.measures ? Use::output : Use::input);
  };
  call.running_mean = check_running("running_mean", given.running_mean);
  call.running_var = check_running("running_var", given.running_var);
  call.y = checker_.output("y", given.y, like_x_, /*replaceable=*/1);
  check_statistics(call, given, Use::output);

  const bool trains = view.op == Op::batch_norm ? given.measures : given.scale.is_present();
  run_and_record(call, view, trains ? "training" : "forward");
}

void NormCall::backward(const NormView& view, const NormOperands& given,
                        const ActivationView& act) {
  NormBackwardCall call{check_weights(view, given)};
  check_statistics(call, given, Use::input);
  call.dy = checker_.input("dy", given.dy, like_x_);
  CheckedParameters parameters(checker_, act, like_x_.shape, view.channels);
  call.parameters = &parameters;

  call.dx = checker_.optional_output("dx", given.gradients.dx, like_x_);
  call.dbias = check_vector("dbias", given.gradients.dbias, view.weight_shape, Use::output);
  call.dweight = check_vector("dweight", given.gradients.dweight, view.weight_shape, Use::output);
  parameters.check_gradients(checker_, x_.size());
  if (call.has_sums() && x_.size() > 0)
    require_summable("dweight", x_.size() / view.channels.count);
  if (call.dx.is_present || call.has_sums()) run_and_record(call, view, "backward");
}

}  // namespace lull::detail
