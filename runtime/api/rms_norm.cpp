#include "api/norm_call.h"

namespace lull {

using namespace detail;

Status rms_norm(Context& context, const RmsNormInputs& in, const ActivationView& act,
                const RmsNormOutputs& out) {
  return guarded("rms_norm", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::rms_norm>(), in.x)
        .forward(
            NormView::trailing(Op::rms_norm, in.x.shape(), in.dimensions),
            {.weight = in.weight, .bias = in.bias, .scale = out.rstd, .y = out.y, .eps = in.eps},
            act);
  });
}

Status rms_norm_backward(Context& context, const RmsNormBackwardInputs& in,
                         const ActivationView& act, const NormGradients& out) {
  return guarded("rms_norm_backward", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::rms_norm>(), in.x)
        .backward(
            NormView::trailing(Op::rms_norm, in.x.shape(), in.dimensions),
            {.weight = in.weight, .bias = in.bias, .scale = in.rstd, .dy = in.dy, .gradients = out},
            act);
  });
}

}  // namespace lull
