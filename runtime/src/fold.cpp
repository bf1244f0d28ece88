#include "fold.h"

namespace lull::detail {

Fold::Fold(ContextState& context)
    : context_(context),
      rows_(context.find<Op::sum>({.form = Form::rows})),
      columns_(context.find<Op::sum>({.form = Form::columns})) {}

/// One pass of the sum kernel. It writes `totals` if that leaves nothing more to add.
Matrix Fold::shorten(Form form, const Matrix& from, bool is_last_axis, float* totals) const {
  constexpr double kGrain = 1 << 16;
  constexpr std::int64_t kGpuBlock =
      2048;  // longer sums take another pass, so that many threads share them
  const bool adds_rows = form == Form::columns;
  const std::int64_t length = adds_rows ? from.rows : from.width;
  const std::int64_t block = std::clamp<std::int64_t>(
      length, 1, std::min(context_.piece_limit, context_.device ? kGpuBlock : INT64_MAX));
  const std::int64_t left = std::max<std::int64_t>(ceil_div(length, block), 1);

  Matrix to = Matrix::dense(totals, adds_rows ? left : from.rows, adds_rows ? from.width : left);
  if (!is_last_axis || left > 1)
    to.data = static_cast<std::byte*>(context_.take_scratch(to.size()));

  // A sum of no rows still has to write its zeros.
  for_each_piece(
      std::max<std::int64_t>(from.rows, 1), from.width, context_.piece_limit, [&](Piece piece) {
        piece.rows = std::min(piece.rows, from.rows);
        Arguments arguments;
        arguments[Integer::block] = static_cast<int>(block);
        describe(arguments[Slot::x], from, piece);
        describe(
            arguments[Slot::y], to,
            adds_rows
                ? Piece{piece.row / block, piece.column,
                        std::max<std::int64_t>(ceil_div(piece.rows, block), 1), piece.width}
                : Piece{piece.row, piece.column / block, piece.rows, ceil_div(piece.width, block)});
        context_.run(adds_rows ? columns_ : rows_, arguments,
                     static_cast<double>(piece.rows * piece.width), kGrain);
      });
  return to;
}

void Fold::operator()(const float* partials, std::int64_t outer, std::int64_t count,
                      std::int64_t inner, float* totals) const {
  if (count == 1 && outer > 0) inner *= std::exchange(outer, 1);
  if (outer == 0 || inner == 0) {
    outer = 0;
    inner = 1;
  }
  Matrix sums = Matrix::dense(const_cast<float*>(partials), outer * count, inner);
  if (context_.device && outer > 1) {  // a GPU does best with the dense axis first
    while (sums.width > 1) sums = shorten(Form::rows, sums, false, totals);
    inner = 1;
  }
  sums = Matrix::dense(sums.data, outer, count * inner);
  for (bool must_write = inner == 1; sums.rows != 1 || must_write; must_write = false) {
    sums = shorten(Form::columns, sums, inner == 1, totals);
  }
  sums = Matrix::dense(sums.data, count, inner);
  while (sums.width > 1) sums = shorten(Form::rows, sums, true, totals);
}

}  // namespace lull::detail
