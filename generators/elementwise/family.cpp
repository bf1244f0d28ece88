#include "elementwise/algorithm.h"
#include "sweep/descriptor.h"

namespace lull::generators {
namespace {

class ElementwiseKernel final : public Keyed<detail::ElementwiseKey, SweepDescriptor> {
 public:
  using Keyed::Keyed;

  [[nodiscard]] bool has_activation() const override { return true; }
  [[nodiscard]] Folders folders() const override { return {"elementwise/", "sweep/"}; }

 private:
  [[nodiscard]] SweepTraits traits() const override {
    const bool is_forward = key.pass == Pass::forward;
    return {key.form, key.shape_class, is_forward,
            key.pass == Pass::backward_parameters || (is_linear(key.op) && !is_forward)};
  }

  // A CPU's products give and take f32. cuBLASLt has only the call's type.
  Sweep define(Operands& operands, const SweepOptions& options, bool on_gpu) const override {
    return define_elementwise(operands, key, options, on_gpu ? key.dtype : DType::f32);
  }

  void adapt(Space& space, const cpu::Registers& registers) const override {
    // A forward pass is one long chain with few values alive.
    if (key.pass == Pass::forward && registers.lanes == 16) space["vectors"].preset *= 2;
    space.knobs.push_back(
        key.form == Form::rows
            ? Knob{"prefetch", {0, 512, 2048}, 512}
            : Knob{"prefetch", {0, 1, 2}, key.shape_class == SweepClass::streaming ? 1 : 0});
  }

  // The hardware loses a stream at the end of each page, and of each job's part of a row.
  void prefetch(Sweep& sweep, int steps) const override {
    for (const Streams::Tensors& tensors : {sweep.streams.inputs, sweep.streams.outputs})
      sweep.prefetch(tensors, key.form == Form::rows ? 0 : 1, steps);
  }
};

}  // namespace

void add_elementwise_family(Rows& rows) {
  for (const Op op : {Op::activate, Op::gate, Op::linear, Op::gated_linear}) {
    for_each_activated([&](Pass pass, const Activation& activation, DType dtype) {
      detail::ElementwiseKey key{op, pass, activation.word(), dtype, Form::rows};
      if (is_elementwise(op)) add_sweep<ElementwiseKernel>(rows, key);
      // Without parameters there are no channels, so the rows form serves every call.
      if (is_elementwise(op) && activation.signature.parameters == 0) return;
      key.form = Form::columns;
      add_sweep<ElementwiseKernel>(rows, key);
      key.shape_class = SweepClass::streaming;
      if (is_elementwise(op)) add<ElementwiseKernel>(rows, key, Backends::cpu);
    });
  }
}

}  // namespace lull::generators
