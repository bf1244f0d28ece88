#include "ops/product_panels.h"

#include "math/storage.h"

namespace lull::generators {

using detail::kPanelWidth;

Panels::Panels(Operands& operands, Slot slot, Form form, DType dtype, const Expr& depth,
               const Expr& outputs)
    : form(form) {
  Operand& source = operands.buffer(slot, form == Form::in_out ? 2 : 3, dtype);
  const Expr output = panel * kPanelWidth + lane;
  if (form == Form::packed) {
    source.fix_stride(1, kPanelWidth);
    values(lane, k, panel) = source(lane, k, min(panel, (outputs - 1) / kPanelWidth));
    return;
  }
  if (form == Form::in_out) {
    values(lane, k, panel) = masked(output < outputs, source(output, k));
    return;
  }

  along_terms(k, lane, panel) =
      masked(k < depth, source(k % kPanelWidth, k / kPanelWidth, min(output, outputs - 1)));
  square(step, lane, group, panel) = along_terms(group * kPanelWidth + step, lane, panel);
  values(lane, k, panel) = square(k % kPanelWidth, lane, k / kPanelWidth, panel);
}

Pack::Pack(const KernelKey& key)
    : panels(operands, Slot::weight, key.form, key.dtype, operands.integer(Integer::depth),
             operands.integer(Integer::outputs)),
      output{.stage = Func("output"), .slots = {Slot::y}} {
  output.stage(panels.lane, panels.k, panels.panel) =
      narrow(key.dtype, panels.values(panels.lane, panels.k, panels.panel));
}

}  // namespace lull::generators
