#include "norm/steps.h"
#include "norm/sweeps.h"
#include "sweep/descriptor.h"

namespace lull::generators {
namespace {

using detail::NormStep;
using detail::NormSweep;

template <class Key>
class NormSweepDescriptor : public Keyed<Key, SweepDescriptor> {
 public:
  using Keyed<Key, SweepDescriptor>::Keyed;

  [[nodiscard]] Folders folders() const override {
    return {"norm/sweeps", "norm/family", "sweep/"};
  }

 private:
  Sweep define(Operands& operands, const SweepOptions& options, bool /*on_gpu*/) const override {
    return define_norm(operands, this->key, options);
  }
};

class NormActivationKernel final : public NormSweepDescriptor<detail::NormActivationKey> {
 public:
  using NormSweepDescriptor::NormSweepDescriptor;

  [[nodiscard]] bool has_activation() const override { return true; }

 private:
  [[nodiscard]] SweepTraits traits() const override {
    return {key.form, key.shape_class, key.pass == Pass::forward, key.pass != Pass::forward};
  }

  void adapt(Space& space, const cpu::Registers& /*registers*/) const override {
    if (key.pass == Pass::forward)
      space["vectors"].preset *= 2;  // one long chain, few values alive
    space.knobs.push_back({"prefetch", {0, 1, 2}, 1});
    space.knobs.push_back({"l2_divisor", {4, 8, 16, 32}, 8, Knob::kForPlan});
  }

  void prefetch(Sweep& sweep, int knob) const override {
    sweep.prefetch(sweep.streams.inputs, 1, sweep.prefetch_rows);
    if (knob == 2) sweep.prefetch(sweep.streams.outputs, 1, sweep.prefetch_rows);
  }
};

class NormSweepKernel final : public NormSweepDescriptor<detail::NormSweepKey> {
 public:
  using NormSweepDescriptor::NormSweepDescriptor;

 private:
  [[nodiscard]] SweepTraits traits() const override {
    return {key.form, key.shape_class, false, key.sweep != NormSweep::input_gradient};
  }

  void adapt(Space& space, const cpu::Registers& /*registers*/) const override {
    if (key.sweep != NormSweep::moments) return;
    // It does little for each element, so a single sum would wait for its own additions.
    if (key.form == Form::columns) space["rows"].preset = 4;
    if (key.form == Form::rows)
      space["vectors"].preset = std::min(2, space["vectors"].values.back());
  }
};

class NormStepKernel final : public Keyed<detail::NormStepKey> {
 public:
  using Keyed::Keyed;

  [[nodiscard]] Folders folders() const override { return {"norm/steps", "norm/family"}; }

  Output build(Operands& operands, const Halide::Target& target,
               const Knobs* knobs) const override {
    return key.step == NormStep::spread ? without_knobs(Spread(operands), target, knobs)
                                        : without_knobs(Statistics(operands, key), target, knobs);
  }

 private:
  template <class Algorithm>
  static Output without_knobs(Algorithm op, const Halide::Target& target, const Knobs* knobs) {
    if (knobs != nullptr)
      target.has_gpu_feature() ? gpu::schedule(op) : cpu::schedule(op, cpu::Registers(target));
    return op.output;
  }
};

}  // namespace

void add_norm_family(Rows& rows) {
  for (const Op op : detail::values_of<Op>()) {
    if (!is_norm(op)) continue;
    // Images come in either layout. Elsewhere the channels are columns, and the statistics rows.
    for (const Form form : detail::values_of<Form>()) {
      if (has_images(op) || form == Form::columns) {
        for_each_activated([&](Pass pass, const Activation& activation, DType dtype) {
          add_sweep<NormActivationKernel>(
              rows, detail::NormActivationKey{op, pass, activation.word(), dtype, form, {}});
        });
      }
      for (const NormSweep sweep : detail::values_of<NormSweep>()) {
        if (has_images(op) ? sweep == NormSweep::projections : form == Form::columns) continue;
        for (const DType dtype : detail::values_of<DType>())
          add_sweep<NormSweepKernel>(rows, detail::NormSweepKey{op, sweep, dtype, form, {}});
      }
    }
    for (const NormStep step : detail::values_of<NormStep>()) {
      if (step != NormStep::spread || has_images(op))
        add<NormStepKernel>(rows, detail::NormStepKey{op, step}, Backends::both);
    }
  }
}

}  // namespace lull::generators
