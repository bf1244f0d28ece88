#include "api/norm_call.h"

namespace lull {

using namespace detail;

Status layer_norm(Context& context, const LayerNormInputs& in, const ActivationView& act,
                  const NormOutputs& out) {
  return guarded("layer_norm", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::layer_norm>(), in.x)
        .forward(NormView::trailing(Op::layer_norm, in.x.shape(), in.dimensions),
                 {.weight = in.weight,
                  .bias = in.bias,
                  .center = out.mean,
                  .scale = out.rstd,
                  .y = out.y,
                  .eps = in.eps},
                 act);
  });
}

Status layer_norm_backward(Context& context, const LayerNormBackwardInputs& in,
                           const ActivationView& act, const NormGradients& out) {
  return guarded("layer_norm_backward", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::layer_norm>(), in.x)
        .backward(NormView::trailing(Op::layer_norm, in.x.shape(), in.dimensions),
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
