#include "product/panels.h"

namespace lull::generators {

using detail::kPanelWidth;

Panels::Panels(Operands& operands, const Buffer<3>& field, RightLayout layout,
               const detail::WeightFormat& format, const Expr& depth, const Expr& outputs) {
  const Expr output = panel * kPanelWidth + lane;
  if (layout == RightLayout::in_out) {
    values(lane, k, panel) =
        masked(output < outputs, operands.buffer(field, 2, format.dtype)(output, k));
    return;
  }
  if (layout == RightLayout::out_in) {
    const Operand& source = operands.buffer(field, format.dtype);
    along_terms(k, lane, panel) =
        masked(k < depth, source(k % kPanelWidth, k / kPanelWidth, min(output, outputs - 1)));
    values(lane, k, panel) = along_terms(k, lane, panel);
    return;
  }

  const Blocks& coding = blocks_of(format);
  Operand& source = operands.raw_buffer(field, 3, coding.type());
  source.fix_stride(1, kPanelWidth);
  blocks(lane, k, panel) = source.bits({lane, k, min(panel, (outputs - 1) / kPanelWidth)});
  values(lane, k, panel) =
      coding.term(blocks(lane, k / format.block_terms, panel), k % format.block_terms);
}

}  // namespace lull::generators
