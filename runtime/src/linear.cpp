#include "lull/linear.h"

#include "linear_call.h"

namespace lull {

using namespace detail;

Status linear(Context& context, const LinearInputs& in, const ActivationView& act,
              const LinearOutputs& out) {
  return guarded("linear", context, [&](ContextState& state) {
    const ForwardSide side{
        {"weight", &in.weight}, {"bias", &in.bias}, {"pre_activation", &out.pre_activation}};
    linear_forward<Op::linear>(state, in.x, {side}, act, out.y);
  });
}

Status linear_backward(Context& context, const LinearBackwardInputs& in, const ActivationView& act,
                       const LinearGradients& out) {
  return guarded("linear_backward", context, [&](ContextState& state) {
    const BackwardSide side{{"weight", &in.weight},
                            {"pre_activation", &in.pre_activation},
                            {"dweight", &out.dweight},
                            {"dbias", &out.dbias}};
    detail::linear_backward<Op::linear>(state, in.x, {side}, in.dy, act, out.dx);
  });
}

}  // namespace lull
