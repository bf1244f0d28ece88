#include "api/linear_call.h"
#include "lull/linear.h"

namespace lull {

using namespace detail;

Status gated_linear(Context& context, const GatedLinearInputs& in, const ActivationView& act,
                    const GatedLinearOutputs& out) {
  return guarded("gated_linear", context, [&](ContextState& state) {
    const ForwardSide gate{
        {"gate_weight", &in.gate_weight}, {"gate_bias", &in.gate_bias}, {"gate", &out.gate}};
    const ForwardSide up{{"up_weight", &in.up_weight}, {"up_bias", &in.up_bias}, {"up", &out.up}};
    LinearCall(state, Op::gated_linear, kernels_of<Op::gated_linear>(), in.x)
        .forward({gate, up}, act, out.y);
  });
}

Status gated_linear_backward(Context& context, const GatedLinearBackwardInputs& in,
                             const ActivationView& act, const GatedLinearGradients& out) {
  return guarded("gated_linear_backward", context, [&](ContextState& state) {
    const BackwardSide gate{{"gate_weight", &in.gate_weight},
                            {"gate", &in.gate},
                            {"dgate_weight", &out.dgate_weight},
                            {"dgate_bias", &out.dgate_bias}};
    const BackwardSide up{{"up_weight", &in.up_weight},
                          {"up", &in.up},
                          {"dup_weight", &out.dup_weight},
                          {"dup_bias", &out.dup_bias}};
    LinearCall(state, Op::gated_linear, kernels_of<Op::gated_linear>(), in.x)
        .backward({gate, up}, in.dy, act, out.dx);
  });
}

}  // namespace lull
