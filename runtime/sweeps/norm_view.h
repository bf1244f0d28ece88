// How a norm sees its input.
#pragma once

#include "abi/norm.h"
#include "core/parameters.h"

namespace lull::detail {

/// Whole statistics: some members of some images.
struct Chunk {
  std::int64_t image, images, member, members;
};

/// What one run of a kernel covers. It lies within one line.
struct Box {
  std::int64_t image, images, row, rows, line, column, width;
};

/// The input as [image][row][line][column]. A statistic covers `group_size` members, which are rows
/// or columns, in one image or for batch norm in all. There is one line unless memory has gaps.
///
///                   image   row        column     member
///   trailing        -       statistic  channel    row
///   channels first  N       channel    position   row
///   channels last   N       position   channel    column
struct NormView {
  static NormView trailing(Op op, const Shape& shape, int dimensions);
  /// `groups` counts for group norm only.
  static NormView of_images(Op op, const Shape& shape, Layout layout, std::int64_t groups = 0);

  /// Becomes the fastest view that suits the operands' memory, whose rows have `row_width`
  /// elements.
  void fit_to_memory(std::int64_t row_width, bool is_dense, bool draws);

  [[nodiscard]] std::int64_t size() const { return images * rows * lines * width; }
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

  /// Covers the chunk with boxes whose sides are at most `limit`.
  template <class Visit>
  void for_each_box(const Chunk& chunk, std::int64_t limit, const Visit& visit) const {
    const Region all = form == Form::rows ? Region{chunk.member, 0, chunk.members, width}
                                          : Region{0, chunk.member, rows, chunk.members};
    for (std::int64_t line = 0; line < lines; ++line) {
      for (std::int64_t image = 0; image < chunk.images; image += limit) {
        for_each_region(all.rows, all.width, limit, [&](const Region& region) {
          visit(Box{chunk.image + image, std::min(limit, chunk.images - image),
                    all.row + region.row, region.rows, line, all.column + region.column,
                    region.width});
        });
      }
    }
  }

  [[nodiscard]] Positions positions(const Box& box) const;

  Op op;
  Form form = Form::rows;
  std::int64_t images = 1, rows = 1, lines = 1, width = 1;
  std::int64_t groups = 1, group_size = 1;
  bool is_lengthened = false;   // batch norm with several columns to a channel, which make a group
  bool is_interleaved = false;  // and those lie a whole round of channels apart
  Broadcast channels{};
  Shape weight_shape{};

  /// From one column, row and image to the next in the logical order, which has channels first.
  std::array<std::int64_t, 3> logical_steps{};

  /// Turns a dense batch whose rows would be too short for vectors into one with longer ones.
  void lengthen_rows(bool draws);
};

}  // namespace lull::detail
