#include "catalog/descriptor.h"
#include "sum/algorithm.h"

namespace lull::generators {
namespace {

class SumKernel final : public Keyed<detail::SumKey> {
 public:
  using Keyed::Keyed;

  [[nodiscard]] Folders folders() const override { return {"sum/"}; }

  Output build(Operands& operands, const Halide::Target& target,
               const Knobs* knobs) const override {
    // The lanes decide the order of the sum, so they follow from the back end and from no knob.
    const bool on_gpu = target.has_gpu_feature();
    Sum op(operands, key.form,
           on_gpu                   ? gpu::kWarp
           : key.form == Form::rows ? detail::kPanelWidth
                                    : 1);
    if (knobs != nullptr) on_gpu ? gpu::schedule(op) : cpu::schedule(op, cpu::Registers(target));
    return op.output;
  }
};

}  // namespace

void add_sum_family(Rows& rows) {
  for (const Form form : detail::values_of<Form>())
    add<SumKernel>(rows, detail::SumKey{form}, Backends::both);
}

}  // namespace lull::generators
