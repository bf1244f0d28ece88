#include "sweeps/norm_view.h"

#include "core/failure.h"

namespace lull::detail {

NormView NormView::trailing(Op op, const Shape& shape, int dimensions) {
  require(shape.rank() > 0, "x: expected at least 1 dimension, got []");
  require(dimensions >= 1 && dimensions <= shape.rank(), "dimensions: expected 1 to ", shape.rank(),
          " for x ", shape, ", got ", dimensions);
  const int first = shape.rank() - dimensions;
  NormView view{
      .op = op, .rows = product_from(shape, 0, first), .width = product_from(shape, first)};
  view.groups = view.rows;
  view.channels = {1, view.width};
  view.logical_steps = {1, view.width, 0};

  std::array<std::int64_t, Shape::kMaxRank> sizes{};
  for (int axis = 0; axis < dimensions; ++axis) sizes[axis] = shape[first + axis];
  view.weight_shape = Shape(std::span(sizes).first(dimensions));
  return view;
}

NormView NormView::of_images(Op op, const Shape& shape, Layout layout, std::int64_t groups) {
  const bool is_last = layout == Layout::channels_last || shape.rank() == 2;
  require(shape.rank() >= 2, "x: expected the shape ",
          layout == Layout::channels_last ? "[N, ..., C]" : "[N, C, ...]", ", got ", shape);
  const Broadcast channels = channels_of(shape, layout);
  const std::int64_t count = channels.count;
  const std::int64_t area = is_last ? product_from(shape, 1, shape.rank() - 1) : channels.inner;

  NormView view{.op = op,
                .images = shape[0],
                .rows = count,
                .width = area,
                .groups = count,
                .channels = channels,
                .weight_shape = {count},
                .logical_steps = {1, area, count * area}};
  if (is_last) {
    view.form = Form::columns;
    std::swap(view.rows, view.width);
    std::swap(view.logical_steps[0], view.logical_steps[1]);
  }
  if (op == Op::group_norm) {
    constexpr std::int64_t kLargest = 1 << 30;
    require(groups > 0 && count % groups == 0, "groups: expected a divisor of the ", count,
            " channels of x ", shape, ", got ", groups);
    require(count / groups <= kLargest && groups <= kMaxReduction,
            "groups: expected fewer than 2^31, of at most 2^30 channels each, got ", groups,
            " for ", count);
    view.groups = groups;
    view.group_size = count / groups;
  }
  return view;
}

void NormView::fit_to_memory(std::int64_t row_width, bool is_dense, bool draws) {
  if (form == Form::rows && !is_dense && row_width > 0) {
    lines = width / row_width;
    width = row_width;
  } else if (form == Form::rows && has_images(op) && width == 1) {
    form = Form::columns;  // [N, C, 1, 1] is the same in either layout
    std::swap(rows, width);
    std::swap(logical_steps[0], logical_steps[1]);
  }
  // Only the order of random phases tells a batch from one tall image.
  if (op == Op::batch_norm && form == Form::columns && (rows == 1 || !draws)) {
    logical_steps[1] = logical_steps[2];
    rows *= std::exchange(images, 1);
  }
  if (op == Op::batch_norm && is_dense && images * rows * width > 0) lengthen_rows(draws);
}

void NormView::lengthen_rows(bool draws) {
  constexpr std::int64_t kShort = 64, kLong = 256;
  if (form == Form::rows) {
    // An image becomes a row. Merging its columns has to cost less than the short rows did.
    if (width > kShort || width > 2 * images) return;
    form = Form::columns;
    group_size = width;
    width *= std::exchange(rows, std::exchange(images, 1));
    logical_steps = {1, width, 0};
  } else if (width < kShort && !draws) {
    // Several rows become one.
    group_size = kLong / width;
    while (rows % group_size != 0) --group_size;
    rows /= group_size;
    width *= group_size;
    is_interleaved = group_size > 1;
  }
  is_lengthened = group_size > 1;
}

Positions NormView::positions(const Box& box) const {
  const auto [column, row, image] = logical_steps;
  return {(box.line * width + box.column) * column + box.row * row + box.image * image, column, row,
          image};
}

}  // namespace lull::detail
