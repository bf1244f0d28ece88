#include "norm_shape.h"

namespace lull::detail {
namespace {

/// The size of equal parts of at most `limit`, their number a multiple of `ways`.
std::int64_t even_share(std::int64_t count, std::int64_t limit, int ways) {
  return ceil_div(count, ceil_div(count, limit * ways) * ways);
}

}  // namespace

NormShape NormShape::trailing(Op op, const Shape& shape, int dimensions) {
  require(shape.rank() > 0, "x: expected at least 1 dimension, got []");
  require(dimensions >= 1 && dimensions <= shape.rank(), "dimensions: expected 1 to ", shape.rank(),
          " for x ", shape, ", got ", dimensions);
  const int first = shape.rank() - dimensions;
  NormShape view{
      .op = op, .rows = product_from(shape, 0, first), .width = product_from(shape, first)};
  view.groups = view.rows;
  view.channels = {1, view.width};
  view.logical_steps = {1, view.width, 0};

  std::array<std::int64_t, Shape::kMaxRank> sizes{};
  for (int axis = 0; axis < dimensions; ++axis) sizes[axis] = shape[first + axis];
  view.weight_shape = Shape(std::span(sizes).first(dimensions));
  return view;
}

NormShape NormShape::of_images(Op op, const Shape& shape, Layout layout, std::int64_t groups) {
  const bool is_last = layout == Layout::channels_last || shape.rank() == 2;
  require(shape.rank() >= 2, "x: expected the shape ",
          layout == Layout::channels_last ? "[N, ..., C]" : "[N, C, ...]", ", got ", shape);
  const Spread channels = channels_of(shape, layout);
  const std::int64_t count = channels.count;
  const std::int64_t area = is_last ? product_from(shape, 1, shape.rank() - 1) : channels.inner;

  NormShape view{.op = op,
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

void NormShape::settle(std::int64_t row_width, bool is_dense, bool draws) {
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
  if (op == Op::batch_norm && is_dense && images * rows * width > 0) widen(draws);
}

void NormShape::widen(bool draws) {
  constexpr std::int64_t kShort = 64, kWide = 256;
  if (form == Form::rows) {
    // An image becomes a row. Merging its columns has to cost less than the short rows did.
    if (width > kShort || width > 2 * images) return;
    form = Form::columns;
    group_size = width;
    width *= std::exchange(rows, std::exchange(images, 1));
    logical_steps = {1, width, 0};
  } else if (width < kShort && !draws) {
    // Several rows become one.
    group_size = kWide / width;
    while (rows % group_size != 0) --group_size;
    rows /= group_size;
    width *= group_size;
    is_interleaved = group_size > 1;
  }
  is_widened = group_size > 1;
}

CallRecord NormShape::record(DType dtype, std::string_view pass) const {
  if (!has_images(op)) return {op, pass, dtype, {rows, width}};
  return {op,
          pass,
          dtype,
          {images, members(), length()},
          form == Form::rows ? Layout::channels_first : Layout::channels_last,
          op == Op::group_norm ? groups : 0};
}

void NormShape::describe(Buffer& buffer, const Matrix& matrix, const Tile& tile) const {
  if (!matrix.is_present) return detail::describe(buffer, nullptr, {{0, 1}, {0, 0}, {0, 0}});
  const std::int64_t step = matrix.is_dense() ? width : matrix.stride;
  const std::int64_t first =
      ((tile.image * rows + tile.row) * lines + tile.line) * step + tile.column;
  detail::describe(
      buffer, matrix.at(0, first),
      {{tile.width, 1}, {tile.rows, lines * step}, {tile.images, rows * lines * step}});
}

std::array<std::int64_t, 4> NormShape::positions(const Tile& tile) const {
  const auto [column, row, image] = logical_steps;
  return {(tile.line * width + tile.column) * column + tile.row * row + tile.image * image, column,
          row, image};
}

Chunks::Chunks(const NormShape& shape, std::int64_t elements, std::int64_t unit, int threads,
               std::int64_t limit)
    : shape_(&shape) {
  if (shape.statistics() == 0) return;
  const std::int64_t group_size = std::max<std::int64_t>(shape.group_size, 1);
  const std::int64_t fitting = elements / std::max<std::int64_t>(group_size * shape.terms(), 1);
  const std::int64_t units =
      std::max<std::int64_t>(std::min(fitting, limit / group_size) / unit, 1);
  groups_ = shape.groups;
  if (units * unit >= groups_ && shape.sets() >= threads) {
    sets_ =
        even_share(shape.sets(), std::clamp<std::int64_t>(fitting / groups_, 1, limit), threads);
  } else {
    groups_ = unit *
              even_share(ceil_div(groups_, unit), units, shape.sets() % threads == 0 ? 1 : threads);
  }
  across_ = ceil_div(shape.groups, groups_);
  down_ = ceil_div(shape.sets(), sets_);
}

Chunk Chunks::operator[](std::int64_t index) const {
  const std::int64_t set = index / across_ * sets_;
  const std::int64_t group = index % across_ * groups_;
  return {
      set, shape_->op == Op::batch_norm ? shape_->images : std::min(sets_, shape_->images - set),
      group * shape_->group_size, std::min(groups_, shape_->groups - group) * shape_->group_size};
}

}  // namespace lull::detail
