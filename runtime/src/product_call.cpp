#include "product_call.h"

namespace lull::detail {

KernelKey ProductCall::key() const {
  return {.pass = pass,
          .activation = parameters != nullptr ? parameters->name() : Identity::kName,
          .dtype = y.dtype,
          .form = right[0].form,
          .shape_class = product_class(y.rows, right[0].depth)};
}

void ProductCall::run(ContextState& context) const {
  // Multiply-adds that make a thread worth waking. Reading a weight costs as much as 8 rows do.
  constexpr double kGrain = 1 << 19;
  constexpr std::int64_t kRowsPerRead = 8;
  if (kernel == nullptr) return;

  const std::int64_t depth = right[0].depth;
  const int sides = right[1].memory.is_present ? 2 : 1;
  for_each_piece(y.rows, y.width, context.piece_limit, [&](const Piece& piece) {
    Arguments arguments;
    arguments[Integer::rows] = static_cast<int>(piece.rows);
    arguments[Integer::depth] = static_cast<int>(depth);
    arguments[Integer::outputs] = static_cast<int>(piece.width);
    describe(arguments[Slot::y], y, piece);
    for (int side = 0; side < sides; ++side) {
      describe(arguments[Slot::x + side], left[side],
               pass == Pass::weight_gradient ? Piece{0, piece.row, depth, piece.rows}
                                             : Piece{piece.row, 0, piece.rows, depth});
      right[side].describe(arguments[Slot::weight + side], piece.column, piece.width);
      describe(arguments[Slot::bias + side], bias[side], {0, piece.column, 1, piece.width});
      describe(arguments[Slot::saved + side], saved[side], piece);
    }
    if (parameters != nullptr) parameters->describe(arguments, piece.column, piece.width, Form::columns);

    const auto sums = static_cast<double>(std::max(piece.rows, kRowsPerRead) * piece.width * sides);
    context.run(*kernel, arguments, sums * static_cast<double>(depth + 16), kGrain);
  });
}

}  // namespace lull::detail
