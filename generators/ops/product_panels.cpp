#include "ops/product_panels.h"

#include "math/storage.h"

namespace lull::generators {

using detail::kPanelWidth;

Panels::Panels(Operands& operands, Slot slot, Form form, DType dtype, const Expr& depth,
               const Expr& outputs)
    : form(form) {
  const Expr output = panel * kPanelWidth + lane;
  if (form == Form::in_out) {
    values(lane, k, panel) = masked(output < outputs, operands.buffer(slot, 2, dtype)(output, k));
    return;
  }
  if (form == Form::out_in) {
    const Operand& source = operands.buffer(slot, 3, dtype);
    along_terms(k, lane, panel) =
        masked(k < depth, source(k % kPanelWidth, k / kPanelWidth, min(output, outputs - 1)));
    values(lane, k, panel) = along_terms(k, lane, panel);
    return;
  }

  const bool has_pairs = detail::terms_per_word(dtype) == 2;
  Operand& source = has_pairs ? operands.pairs(slot, 3) : operands.buffer(slot, 3, dtype);
  source.fix_stride(1, kPanelWidth);
  const std::vector<Expr> index{lane, k, min(panel, (outputs - 1) / kPanelWidth)};
  if (has_pairs) {
    pairs(lane, k, panel) = source.bits(index);
    values(lane, k, panel) = term_of_pair(pairs(lane, k / 2, panel), k % 2);
  } else {
    values(lane, k, panel) = source.load(index);
  }
}

}  // namespace lull::generators
