#include "api/norm_call.h"

namespace lull {

using namespace detail;

Status group_norm(Context& context, const GroupNormInputs& in, const ActivationView& act,
                  const NormOutputs& out) {
  return guarded("group_norm", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::group_norm>(), in.x)
        .forward(NormView::of_images(Op::group_norm, in.x.shape(), in.layout, in.groups),
                 {.weight = in.weight,
                  .bias = in.bias,
                  .center = out.mean,
                  .scale = out.rstd,
                  .y = out.y,
                  .eps = in.eps},
                 act);
  });
}

Status group_norm_backward(Context& context, const GroupNormBackwardInputs& in,
                           const ActivationView& act, const NormGradients& out) {
  return guarded("group_norm_backward", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::group_norm>(), in.x)
        .backward(NormView::of_images(Op::group_norm, in.x.shape(), in.layout, in.groups),
                  {.weight = in.weight,
                   .bias = in.bias,
                   .center = in.mean,
                   .scale = in.rstd,
                   .dy = in.dy,
                   .gradients = out},
                  act);
  });
}

}  // namespace lull
