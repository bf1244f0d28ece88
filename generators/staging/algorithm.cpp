#include "staging/algorithm.h"

#include "math/storage.h"
#include "weights/blocks.h"

namespace lull::generators {

using detail::Conversion;
using detail::kPanelWidth;

Pack::Pack(Operands& operands, const detail::PackKey& key)
    : block_terms(key.format->block_terms),
      run(key.source == RightLayout::out_in ? kPanelWidth * block_terms : kPanelWidth) {
  const auto& args = operands.bind<detail::PackArguments>();
  source = &args.source;
  output.fields = {&args.packed};
  const Blocks& blocks = blocks_of(*key.format);
  const Expr depth = operands.scalar(args.depth), outputs = operands.scalar(args.outputs);
  const Expr column = panel * kPanelWidth + lane;
  if (key.source == RightLayout::in_out) {
    const Operand& rows = operands.buffer(args.source, 2, key.format->dtype);
    output.stage(lane, word, panel) = blocks.gather(word, depth, [&](const Expr& term) {
      return masked(column < outputs, rows.bits({column, term}));
    });
    return;
  }

  const Expr row = min(column, outputs - 1);
  const auto index = [&](const Expr& at) {
    return std::vector<Expr>{k % run, k / run * (run / kPanelWidth), at};
  };
  line(k, lane, panel) = masked(
      k < depth,
      key.source == RightLayout::out_in
          ? operands.buffer(args.source, key.format->dtype).bits(index(row))
          : blocks.stored_term(
                operands.raw_buffer(args.source, 3, blocks.type()).bits(index(row / block_terms)),
                row % block_terms));
  words(word, lane, panel) =
      blocks.join(word, [&](const Expr& term) { return line(term, lane, panel); });
  square(word, lane, group, panel) = words(group * kPanelWidth + word, lane, panel);
  output.stage(lane, word, panel) = square(word % kPanelWidth, lane, word / kPanelWidth, panel);
}

Convert::Convert(Operands& operands, const detail::ConvertKey& key) {
  const auto& args = operands.bind<detail::ConvertArguments>();
  output.fields = {&args.converted};
  const Operand& x =
      operands.buffer(args.source, key.conversion == Conversion::narrow ? DType::f32 : key.dtype);
  if (key.conversion == Conversion::narrow) {
    output.stage(column, row) = narrow(key.dtype, x(column, row));
  } else if (key.conversion == Conversion::widen) {
    output.stage(column, row) =
        masked(column < select(row < x.extent(1), x.extent(0), 0), x(column, row));
  } else {
    line(column, row) = masked(column < x.extent(0), x.bits({column, row}));
    output.stage(column, row) =
        blocks_of(detail::format_of(key.dtype)).join(column, [&](const Expr& term) {
          return line(term, row);
        });
  }
}

Least::Least(Operands& operands) {
  const auto& args = operands.bind<detail::LeastArguments>();
  output.fields = {&args.least};
  const Operand& x = operands.buffer(args.values, DType::bf16);
  step = RDom(0, ceil_div(x.extent(0), kLanes), "step");
  const Expr at = step * kLanes + lane;
  const Expr largest = Halide::UInt(16).max();
  by_lane(lane) = largest;
  by_lane(lane) = min(by_lane(lane), (masked(at < x.extent(0), x.bits({at})) & 0x7fff) - 1);

  lanes = RDom(0, kLanes, "lanes");
  overall() = largest;
  overall() = min(overall(), by_lane(lanes));
  output.stage(lane) = overall();
}

}  // namespace lull::generators
