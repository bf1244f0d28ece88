#include "api/norm_call.h"

namespace lull {

using namespace detail;

Status softmax(Context& context, const SoftmaxInputs& in, const ActivationView& act,
               const SoftmaxOutputs& out) {
  return guarded("softmax", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::softmax>(), in.x)
        .forward(NormView::trailing(Op::softmax, in.x.shape(), 1),
                 {.center = out.max, .scale = out.rsum, .y = out.y}, act);
  });
}

Status softmax_backward(Context& context, const SoftmaxBackwardInputs& in,
                        const ActivationView& act, const SoftmaxGradients& out) {
  return guarded("softmax_backward", context, [&](ContextState& state) {
    NormCall(state, kernels_of<Op::softmax>(), in.x)
        .backward(NormView::trailing(Op::softmax, in.x.shape(), 1),
                  {.center = in.max, .scale = in.rsum, .dy = in.dy, .gradients = {.dx = out.dx}},
                  act);
  });
}

}  // namespace lull
