#include "api/elementwise_call.h"

namespace lull {

using namespace detail;

Status activate(Context& context, const ActivateInputs& in, const ActivationView& act,
                const Output& out) {
  return guarded("activate", context, [&](ContextState& state) {
    Checker checker(state.device.get());
    const Matrix x = checker.input("x", in.x);
    const CheckedParameters parameters = check_parameters(checker, act, in.x, in.layout);
    const Matrix y = checker.output("y", out.y, {in.x.shape(), in.x.dtype()}, /*replaceable=*/1);
    run_and_record(state, checker, in.x,
                   {Op::activate, kernels_of<Op::activate>(), parameters, {x}, {}, {y}});
  });
}

Status activate_backward(Context& context, const ActivateBackwardInputs& in,
                         const ActivationView& act, const ActivateGradients& out) {
  return guarded("activate_backward", context, [&](ContextState& state) {
    Checker checker(state.device.get());
    const Expected like_x{in.x.shape(), in.x.dtype()};
    const Matrix x = checker.input("x", in.x), dy = checker.input("dy", in.dy, like_x);
    CheckedParameters parameters = check_parameters(checker, act, in.x, in.layout);
    const Matrix dx = checker.optional_output("dx", out.dx, like_x);
    parameters.check_gradients(checker, dy.size());
    if (dx.is_present || parameters.wants_gradients())
      run_and_record(state, checker, in.x,
                     {Op::activate, kernels_of<Op::activate>(), parameters, {x}, dy, {dx}});
  });
}

}  // namespace lull
