#include "lull/linear.h"

#include "api/linear_call.h"

namespace lull {

using namespace detail;

Status linear(Context& context, const LinearInputs& in, const ActivationView& act,
              const LinearOutputs& out) {
  return guarded("linear", context, [&](ContextState& state) {
    const ForwardSide side{
        {"weight", &in.weight}, {"bias", &in.bias}, {"pre_activation", &out.pre_activation}};
    LinearCall(state, Op::linear, kernels_of<Op::linear>(), in.x).forward({side}, act, out.y);
  });
}

Status linear_backward(Context& context, const LinearBackwardInputs& in, const ActivationView& act,
                       const LinearGradients& out) {
  return guarded("linear_backward", context, [&](ContextState& state) {
    const BackwardSide side{{"weight", &in.weight},
                            {"pre_activation", &in.pre_activation},
                            {"dweight", &out.dweight},
                            {"dbias", &out.dbias}};
    LinearCall(state, Op::linear, kernels_of<Op::linear>(), in.x)
        .backward({side}, in.dy, act, out.dx);
  });
}

}  // namespace lull
