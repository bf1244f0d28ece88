#include "ops/staging.h"

#include "math/storage.h"

namespace lull::generators {
namespace {

using detail::kPanelWidth;

/// The word of that number with its terms in the order of memory, which takes a plain load.
Expr word_of(int terms_per_word, const Expr& word, const std::function<Expr(const Expr&)>& term) {
  return terms_per_word == 1 ? term(word)
                             : Halide::concat_bits({term(2 * word), term(2 * word + 1)});
}

/// Puts the earlier of two terms into the upper half.
Expr in_order(int terms_per_word, const Expr& word) {
  return terms_per_word == 1 ? word : word << 16 | word >> 16;
}

}  // namespace

Pack::Pack(const KernelKey& key)
    : terms_per_word(detail::terms_per_word(key.dtype)),
      run(key.form == Form::out_in ? kPanelWidth * terms_per_word : kPanelWidth),
      output{.stage = Func("output"), .slots = {Slot::y}} {
  const Expr depth = operands.integer(Integer::depth), outputs = operands.integer(Integer::outputs);
  const Expr column = panel * kPanelWidth + lane;
  if (key.form == Form::in_out) {
    const Operand& source = operands.buffer(Slot::weight, 2, key.dtype);
    const auto term = [&](const Expr& at) {
      return masked(column < outputs, source.bits({column, at}));
    };
    if (terms_per_word == 1) {
      output.stage(lane, word, panel) = term(word);
    } else {
      const Expr later = Halide::cast<uint32_t>(term(min(2 * word + 1, depth - 1)));
      output.stage(lane, word, panel) =
          Halide::cast<uint32_t>(term(2 * word)) << 16 |
          (later & select(2 * word + 1 < depth, Expr(0xffffU), Expr(0U)));
    }
    return;
  }

  const Expr row = min(column, outputs - 1);
  const auto index = [&](const Expr& at) {
    return std::vector<Expr>{k % run, k / run * (run / kPanelWidth), at};
  };
  line(k, lane, panel) =
      masked(k < depth,
             key.form == Form::out_in
                 ? operands.buffer(Slot::weight, 3, key.dtype).bits(index(row))
                 : Halide::cast<uint16_t>(operands.pairs(Slot::weight, 3).bits(index(row / 2)) >>
                                          Halide::cast<uint32_t>(16 - row % 2 * 16)));
  words(word, lane, panel) = in_order(
      terms_per_word,
      word_of(terms_per_word, word, [&](const Expr& at) { return line(at, lane, panel); }));
  square(word, lane, group, panel) = words(group * kPanelWidth + word, lane, panel);
  output.stage(lane, word, panel) = square(word % kPanelWidth, lane, word / kPanelWidth, panel);
}

Convert::Convert(const KernelKey& key) : output{.stage = Func("output"), .slots = {Slot::y}} {
  const Operand& x = operands.buffer(Slot::x, 2, key.pass == Pass::narrow ? DType::f32 : key.dtype);
  if (key.pass == Pass::narrow) {
    output.stage(column, row) = narrow(key.dtype, x(column, row));
  } else if (key.pass == Pass::widen) {
    output.stage(column, row) =
        masked(column < select(row < x.extent(1), x.extent(0), 0), x(column, row));
  } else {
    line(column, row) = masked(column < x.extent(0), x.bits({column, row}));
    output.stage(column, row) =
        in_order(2, word_of(2, column, [&](const Expr& at) { return line(at, row); }));
  }
}

Least::Least() : output{.stage = Func("output"), .slots = {Slot::y}} {
  const Operand& x = operands.buffer(Slot::x, 1, DType::bf16);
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
