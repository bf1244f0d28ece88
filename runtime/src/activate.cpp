#include "elementwise_call.h"
#include "lull/elementwise.h"

namespace lull {

using namespace detail;

Status activate(Context& context, const ActivateInputs& in, const ActivationView& act,
                const Output& out) {
  return guarded("activate", context, [&](ContextState& state) {
    Checker checker(state.device.get());
    ElementwiseOperands operands{.x = {checker.input("x", in.x)}};
    const Parameters parameters(checker, act, in.x.shape(), channels_of(in.x.shape(), in.layout),
                                /*per_element=*/true);
    operands.y[0] = checker.output("y", out.y, {in.x.shape(), in.x.dtype()}, /*replaceable=*/1);
    ElementwiseCall::plan<Op::activate>(state, Pass::forward, operands, parameters).run();
    if (state.recorder)
      state.recorder->add_elementwise(Op::activate, Pass::forward, in.x, parameters);
  });
}

Status activate_backward(Context& context, const ActivateBackwardInputs& in,
                         const ActivationView& act, const ActivateGradients& out) {
  return guarded("activate_backward", context, [&](ContextState& state) {
    Checker checker(state.device.get());
    const Expected like_x{in.x.shape(), in.x.dtype()};
    ElementwiseOperands operands{.x = {checker.input("x", in.x)},
                                 .dy = checker.input("dy", in.dy, like_x)};
    Parameters parameters(checker, act, in.x.shape(), channels_of(in.x.shape(), in.layout),
                          /*per_element=*/true);
    operands.y[0] = checker.optional_output("dx", out.dx, like_x);
    parameters.check_gradients(checker, operands.dy.size());
    if (!out.dx.is_present() && !parameters.wants_gradients()) return;
    ElementwiseCall::plan<Op::activate>(state, Pass::backward, operands, parameters).run();
    if (state.recorder)
      state.recorder->add_elementwise(Op::activate, Pass::backward, in.x, parameters);
  });
}

}  // namespace lull
