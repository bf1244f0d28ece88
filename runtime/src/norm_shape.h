// How a norm sees its input, and how that is cut up for caches, threads and 32-bit extents.
#pragma once

#include "recorder.h"

namespace lull::detail {

/// Whole statistics: some members of some images.
struct Chunk {
  std::int64_t image, images, member, members;
};

/// What one run of a kernel covers: a box within one line.
struct Tile {
  std::int64_t image, images, row, rows, line, column, width;
};

/// The input as [image][row][line][column]. A statistic covers `group_size` members, which are rows
/// or columns, in one image or for batch norm in all. There is one line unless memory has gaps.
///
///                   image   row        column     member
///   trailing        -       statistic  channel    row
///   channels first  N       channel    position   row
///   channels last   N       position   channel    column
struct NormShape {
  static NormShape trailing(Op op, const Shape& shape, int dimensions);
  /// `groups` counts for group norm only.
  static NormShape of_images(Op op, const Shape& shape, Layout layout, std::int64_t groups = 0);

  /// Picks the fastest view that suits the operands' memory, whose rows have `row_width` elements.
  void settle(std::int64_t row_width, bool is_dense, bool draws);

  [[nodiscard]] std::int64_t members() const { return form == Form::rows ? rows : width; }
  [[nodiscard]] std::int64_t length() const { return form == Form::rows ? width : rows; }
  [[nodiscard]] std::int64_t sets() const { return op == Op::group_norm ? images : 1; }
  [[nodiscard]] std::int64_t statistics() const { return sets() * groups; }
  /// The elements of one member in one statistic.
  [[nodiscard]] std::int64_t terms() const {
    return length() * lines * (op == Op::batch_norm ? images : 1);
  }
  [[nodiscard]] Form channel_form() const { return has_images(op) ? form : Form::columns; }

  /// How many partial sums of `span` terms each row, or each column, has in an image.
  [[nodiscard]] std::int64_t blocks(Form kept, int span) const {
    return kept == Form::rows ? lines * ceil_div(width, span) : ceil_div(rows, span);
  }

  template <class Visit>
  void for_each_tile(const Chunk& chunk, std::int64_t limit, const Visit& visit) const {
    const Piece box = form == Form::rows ? Piece{chunk.member, 0, chunk.members, width}
                                         : Piece{0, chunk.member, rows, chunk.members};
    for (std::int64_t line = 0; line < lines; ++line) {
      for (std::int64_t image = 0; image < chunk.images; image += limit) {
        for_each_piece(box.rows, box.width, limit, [&](const Piece& piece) {
          visit(Tile{chunk.image + image, std::min(limit, chunk.images - image),
                     box.row + piece.row, piece.rows, line, box.column + piece.column,
                     piece.width});
        });
      }
    }
  }

  /// Before it is settled.
  [[nodiscard]] CallRecord record(DType dtype, std::string_view pass) const;

  void describe(Buffer& buffer, const Matrix& matrix, const Tile& tile) const;
  [[nodiscard]] std::array<std::int64_t, 4> positions(const Tile& tile) const;

  Op op;
  Form form = Form::rows;
  std::int64_t images = 1, rows = 1, lines = 1, width = 1;
  std::int64_t groups = 1, group_size = 1;
  bool is_widened = false;      // batch norm with several columns to a channel, which make a group
  bool is_interleaved = false;  // and those lie a whole round of channels apart
  Spread channels{};
  Shape weight_shape{};

  /// From one column, row and image to the next in the logical order, which has channels first.
  std::array<std::int64_t, 3> logical_steps{};

  /// Turns a dense batch whose rows would be too short for vectors into one with longer ones.
  void widen(bool draws);
};

/// The chunks of a call. All stages run on one chunk before the next, while it is in the cache.
class Chunks {
 public:
  /// Chunks have about `elements`, are a multiple of `unit` statistics, and suit `threads`.
  Chunks(const NormShape& shape, std::int64_t elements, std::int64_t unit, int threads,
         std::int64_t limit);

  [[nodiscard]] std::int64_t count() const { return across_ * down_; }
  Chunk operator[](std::int64_t index) const;

 private:
  const NormShape* shape_;
  std::int64_t groups_ = 1, sets_ = 1;  // in a chunk
  std::int64_t across_ = 0, down_ = 0;  // chunks along each
};

}  // namespace lull::detail
