#include "product_call.h"

namespace lull::detail {

KernelKey ProductCall::key(const ContextState& context) const {
  KernelKey key{.pass = pass,
                .activation = parameters != nullptr ? parameters->name() : Identity::kName,
                .dtype = y.dtype,
                .form = right[0].form,
                .shape_class = product_class(y.rows, right[0].depth)};
  const auto is_aligned = [&](int side) {
    return left[side].is_aligned() && right[side].memory.is_aligned();
  };
  if (context.device && key.uses_dots() && !(is_aligned(0) && is_aligned(1)))
    key.shape_class = ShapeClass::general;
  return key;
}

Multiplication ProductCall::multiplication(int side) const {
  if (pass == Pass::forward) return {left[0], false, right[side], sums.x[side], false};
  return {left[side], pass == Pass::weight_gradient, right[side], y, side > 0};
}

bool ProductCall::plan_cublas(ContextState& context) {
  sums = {.y = {y}, .bias = bias};
  for (int side = 0; side < sides() && pass == Pass::forward; ++side) {
    // The epilogue works in place where it can.
    sums.x[side] = saved[side].is_present ? saved[side]
                   : side == 0 ? y
                               : Matrix::dense(context.take_scratch(y.size(), y.dtype), y.rows,
                                               y.width, y.dtype);
    if (bias[side].is_present) sums.saved[side] = saved[side];
  }
  uses_cublas = true;
  for (int side = 0; side < sides(); ++side)
    uses_cublas = uses_cublas && context.device->can_multiply(multiplication(side));
  if (!uses_cublas || pass != Pass::forward) return false;
  return parameters->name().hash != Identity::kName.hash || sides() == 2 || bias[0].is_present ||
         saved[0].is_present;
}

void ProductCall::run(ContextState& context) const {
  if (uses_cublas) {
    for (int side = 0; side < sides(); ++side) context.device->multiply(multiplication(side));
    if (epilogue) epilogue->run();
  } else if (kernel != nullptr) {
    run_fused(context);
  }
}

void ProductCall::run_fused(ContextState& context) const {
  // Multiply-adds that make a thread worth waking. Reading a weight costs as much as 8 rows do.
  constexpr double kGrain = 1 << 19;
  constexpr std::int64_t kRowsPerRead = 8;

  const std::int64_t depth = right[0].depth;
  for_each_piece(y.rows, y.width, context.piece_limit, [&](const Piece& piece) {
    Arguments arguments;
    arguments[Integer::rows] = static_cast<int>(piece.rows);
    arguments[Integer::depth] = static_cast<int>(depth);
    arguments[Integer::outputs] = static_cast<int>(piece.width);
    arguments.positions = {piece.row * y.width + piece.column, 1, y.width};
    describe(arguments[Slot::y], y, piece);
    for (int side = 0; side < sides(); ++side) {
      describe(arguments[Slot::x + side], left[side],
               pass == Pass::weight_gradient ? Piece{0, piece.row, depth, piece.rows}
                                             : Piece{piece.row, 0, piece.rows, depth});
      right[side].describe(arguments[Slot::weight + side], piece.column, piece.width);
      describe(arguments[Slot::bias + side], bias[side], {0, piece.column, 1, piece.width});
      describe(arguments[Slot::saved + side], saved[side], piece);
    }
    if (parameters != nullptr)
      parameters->describe(arguments, piece.column, piece.width, Form::columns);

    const auto work =
        static_cast<double>(std::max(piece.rows, kRowsPerRead) * piece.width * sides());
    context.run(*kernel, arguments, work * static_cast<double>(depth + 16), kGrain);
  });
}

}  // namespace lull::detail
