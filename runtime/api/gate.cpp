#include "api/elementwise_call.h"

namespace lull {

using namespace detail;

Status gate(Context& context, const GateInputs& in, const ActivationView& act, const Output& out) {
  return guarded("gate", context, [&](ContextState& state) {
    Checker checker(state.device.get());
    const Expected like_a{in.a.shape(), in.a.dtype()};
    const Matrix a = checker.input("a", in.a), b = checker.input("b", in.b, like_a);
    const CheckedParameters parameters = check_parameters(checker, act, in.a, in.layout);
    const Matrix y = checker.output("y", out.y, like_a, /*replaceable=*/2);
    run_and_record(state, checker, in.a,
                   {Op::gate, kernels_of<Op::gate>(), parameters, {a, b}, {}, {y}});
  });
}

Status gate_backward(Context& context, const GateBackwardInputs& in, const ActivationView& act,
                     const GateGradients& out) {
  return guarded("gate_backward", context, [&](ContextState& state) {
    Checker checker(state.device.get());
    const Expected like_a{in.a.shape(), in.a.dtype()};
    const Matrix a = checker.input("a", in.a), b = checker.input("b", in.b, like_a);
    const Matrix dy = checker.input("dy", in.dy, like_a);
    CheckedParameters parameters = check_parameters(checker, act, in.a, in.layout);
    const Matrix da = checker.optional_output("da", out.da, like_a),
                 db = checker.optional_output("db", out.db, like_a);
    parameters.check_gradients(checker, dy.size());

    const KernelTable kernels = kernels_of<Op::gate>();
    if (da.is_present || parameters.wants_gradients()) {
      run_and_record(state, checker, in.a, {Op::gate, kernels, parameters, {a, b}, dy, {da, db}});
    } else if (db.is_present) {  // db = act(a) ⊙ dy is a forward pass
      run_and_record(state, checker, in.a, {Op::gate, kernels, parameters, {a, dy}, {}, {db}});
    }
  });
}

}  // namespace lull
