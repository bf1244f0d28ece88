#include "packer.h"

namespace lull::detail {

Packer::Packer(ContextState& context, const RightOperand& source, bool packs, bool measures)
    : context_(context) {
  const DType dtype = source.memory.dtype;
  if (packs) {
    pack_ = &context.find<Op::pack>(
        {.dtype = dtype, .form = source.has_paired_outputs ? Form::packed : source.form});
  }
  if (measures && dtype == DType::bf16)
    least_ = context.find_if_usable<Op::product>({.pass = Pass::least, .dtype = dtype});
}

RightOperand Packer::pack(Worker& worker, const RightOperand& from, void* room,
                          double grain) const {
  RightOperand to = from.packed_at(room);
  const std::int64_t limit = context_.piece_limit;
  for_each_piece(from.depth, from.outputs, limit, [&](const Piece& piece) {
    Arguments arguments;
    arguments[Integer::depth] = static_cast<int>(piece.rows);
    arguments[Integer::outputs] = static_cast<int>(piece.width);
    from.part(piece).describe(arguments[Slot::weight]);
    to.part(piece).describe(arguments[Slot::y]);
    context_.run(worker, *pack_, arguments, static_cast<double>(piece.rows * piece.width), grain);
  });
  if (measures()) to.least_exponent = least_exponent(worker, room, to.memory.size());
  return to;
}

int Packer::least_exponent(Worker& worker, const void* values, std::int64_t count) const {
  constexpr int kFractionBits = 7;
  std::uint16_t least = UINT16_MAX;
  for_each_piece(1, count, context_.piece_limit, [&](const Piece& piece) {
    std::uint16_t found = UINT16_MAX;
    Arguments arguments;
    describe(arguments[Slot::x], static_cast<const std::uint16_t*>(values) + piece.column,
             {{piece.width, 1}});
    describe(arguments[Slot::y], &found, {{1, 1}});
    context_.run(worker, *least_, arguments, 0, 1);
    least = std::min(least, found);
  });
  return least >> kFractionBits;
}

}  // namespace lull::detail
