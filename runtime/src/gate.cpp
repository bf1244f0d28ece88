#include "elementwise_call.h"
#include "lull/elementwise.h"

namespace lull {

using namespace detail;

Status gate(Context& context, const GateInputs& in, const ActivationView& act, const Output& out) {
  return guarded("gate", context, [&](ContextState& state) {
    Checker checker(state.device.get());
    const Expected like_a{in.a.shape(), in.a.dtype()};
    ElementwiseOperands operands{.x = {checker.input("a", in.a), checker.input("b", in.b, like_a)}};
    const Parameters parameters(checker, act, in.a.shape(), channels_of(in.a.shape(), in.layout),
                                /*per_element=*/true);
    operands.y[0] = checker.output("y", out.y, like_a, /*replaceable=*/2);
    ElementwiseCall::plan<Op::gate>(state, Pass::forward, operands, parameters).run();
    if (state.recorder) state.recorder->add_elementwise(Op::gate, Pass::forward, in.a, parameters);
  });
}

Status gate_backward(Context& context, const GateBackwardInputs& in, const ActivationView& act,
                     const GateGradients& out) {
  return guarded("gate_backward", context, [&](ContextState& state) {
    Checker checker(state.device.get());
    const Expected like_a{in.a.shape(), in.a.dtype()};
    ElementwiseOperands operands{.x = {checker.input("a", in.a), checker.input("b", in.b, like_a)},
                                 .dy = checker.input("dy", in.dy, like_a)};
    Parameters parameters(checker, act, in.a.shape(), channels_of(in.a.shape(), in.layout),
                          /*per_element=*/true);
    operands.y = {checker.optional_output("da", out.da, like_a),
                  checker.optional_output("db", out.db, like_a)};
    parameters.check_gradients(checker, operands.dy.size());

    if (out.da.is_present() || parameters.wants_gradients()) {
      ElementwiseCall::plan<Op::gate>(state, Pass::backward, operands, parameters).run();
      if (state.recorder)
        state.recorder->add_elementwise(Op::gate, Pass::backward, in.a, parameters);
    } else if (out.db.is_present()) {
      // db = act(a) ⊙ dy is a forward pass.
      const ElementwiseOperands forward{.x = {operands.x[0], operands.dy}, .y = {operands.y[1]}};
      ElementwiseCall::plan<Op::gate>(state, Pass::forward, forward, parameters).run();
      if (state.recorder)
        state.recorder->add_elementwise(Op::gate, Pass::forward, in.a, parameters);
    }
  });
}

}  // namespace lull
