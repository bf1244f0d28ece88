#include "api/norm_call.h"

namespace lull {

using namespace detail;

Status batch_norm(Context& context, const BatchNormInputs& in, const ActivationView& act,
                  const NormOutputs& out) {
  return guarded("batch_norm", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::batch_norm>(), in.x)
        .forward(NormView::of_images(Op::batch_norm, in.x.shape(), in.layout),
                 {.weight = in.weight,
                  .bias = in.bias,
                  .center = out.mean,
                  .scale = out.rstd,
                  .measures = in.training,
                  .y = out.y,
                  .running_mean = in.running_mean,
                  .running_var = in.running_var,
                  .eps = in.eps,
                  .momentum = in.momentum},
                 act);
  });
}

Status batch_norm_backward(Context& context, const BatchNormBackwardInputs& in,
                           const ActivationView& act, const NormGradients& out) {
  return guarded("batch_norm_backward", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::batch_norm>(), in.x)
        .backward(NormView::of_images(Op::batch_norm, in.x.shape(), in.layout),
                  {.weight = in.weight,
                   .bias = in.bias,
                   .center = in.mean,
                   .scale = in.rstd,
                   .measures = in.training,
                   .dy = in.dy,
                   .gradients = out},
                  act);
  });
}

}  // namespace lull
