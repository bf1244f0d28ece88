#pragma once

#include "catalog/descriptor.h"
#include "sweep/schedule.h"

namespace lull::generators {

/// A kernel that is a sweep. A family adds its algorithm, and how a CPU prefetches for it.
class SweepDescriptor : public Descriptor {
 public:
  [[nodiscard]] Space space(const Halide::Target& target) const final {
    if (target.has_gpu_feature())
      return gpu::sweep_space(traits(), target.has_feature(Halide::Target::CUDA));
    Space space = cpu::sweep_space(traits(), cpu::Registers(target));
    adapt(space, cpu::Registers(target));
    return space;
  }

  Output build(Operands& operands, const Halide::Target& target, const Knobs* knobs) const final {
    if (target.has_gpu_feature()) {
      Sweep sweep =
          define(operands, gpu::sweep_options(dtype(), knobs != nullptr ? *knobs : Knobs{}),
                 /*on_gpu=*/true);
      if (knobs != nullptr) gpu::schedule(sweep, traits().shape_class, *knobs);
      return sweep.output;
    }
    SweepOptions options = cpu::sweep_options();
    options.has_unit_case = knobs != nullptr;  // an autoscheduler would not specialize on it
    Sweep sweep = define(operands, options, /*on_gpu=*/false);
    if (knobs == nullptr) return sweep.output;
    cpu::schedule(sweep, *knobs, cpu::Registers(target));
    if (knobs->contains("prefetch") && knobs->at("prefetch") > 0)
      prefetch(sweep, knobs->at("prefetch"));
    return sweep.output;
  }

 protected:
  [[nodiscard]] virtual SweepTraits traits() const = 0;
  virtual Sweep define(Operands& operands, const SweepOptions& options, bool on_gpu) const = 0;

  // For a CPU: the family's own knobs and defaults, and what its knob `prefetch` means.
  virtual void adapt(Space& space, const cpu::Registers& registers) const = 0;
  virtual void prefetch(Sweep& /*sweep*/, int /*knob*/) const {}
};

/// Adds a sweep's general class, and the aligned one that a GPU has beside it.
template <class Kind, class Key>
void add_sweep(Rows& rows, Key key) {
  key.shape_class = SweepClass::general;
  add<Kind>(rows, key, Backends::both);
  key.shape_class = SweepClass::aligned;
  add<Kind>(rows, key, Backends::gpu);
}

}  // namespace lull::generators
