#pragma once

#include <algorithm>
#include <cstddef>

#include "abi/arguments.h"

namespace lull::detail {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Where the part of that `index` starts, when `count` things are dealt out evenly to `parts`.
constexpr std::int64_t start_of_part(std::int64_t count, std::int64_t index, std::int64_t parts) {
  return count / parts * index + count % parts * index / parts;
}

inline bool is_aligned(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) % kWideBytes == 0;
}

/// Consecutive entries along one axis.
struct Range {
  std::int64_t first, count;

  bool operator==(const Range&) const = default;
};

/// A rectangle of a matrix.
struct Region {
  std::int64_t row, column, rows, width;
};

/// A checked tensor as rows of dense elements. The default is an operand that was left out.
struct Matrix {
  std::byte* data = nullptr;
  std::int64_t rows = 0, width = 0, stride = 0;
  DType dtype = DType::f32;
  bool is_present = false;

  static Matrix dense(void* data, std::int64_t rows, std::int64_t width, DType dtype = DType::f32) {
    return {static_cast<std::byte*>(data), rows, width, width, dtype, true};
  }

  [[nodiscard]] std::int64_t size() const { return rows * width; }
  [[nodiscard]] bool is_dense() const { return stride == width; }
  /// Whether a GPU thread can take kWideBytes at a time along any row.
  [[nodiscard]] bool is_aligned() const {
    return detail::is_aligned(data) && (width | stride) % wide_lanes(dtype) == 0;
  }
  /// The same for a kernel that may regroup dense rows, into whole vectors.
  [[nodiscard]] bool stays_aligned() const {
    return is_dense() ? detail::is_aligned(data) : is_aligned();
  }
  [[nodiscard]] std::byte* at(std::int64_t row, std::int64_t column) const {
    return data + (row * stride + column) * static_cast<std::int64_t>(size_of(dtype));
  }
  [[nodiscard]] Matrix part(const Region& region) const {
    return {at(region.row, region.column), region.rows, region.width, stride, dtype, is_present};
  }

  [[nodiscard]] Buffer<2> buffer() const { return buffer({0, 0, rows, width}); }
  [[nodiscard]] Buffer<2> buffer(const Region& region) const {
    if (!is_present) return {};
    return {at(region.row, region.column), region.width, {{{region.rows, stride}}}};
  }
  /// Of a matrix with one row.
  [[nodiscard]] Buffer<1> buffer(const Range& columns) const {
    return {is_present ? at(0, columns.first) : nullptr, columns.count};
  }
};

/// Visits regions that cover a matrix and have at most `limit` rows and columns.
template <class Visit>
void for_each_region(std::int64_t rows, std::int64_t width, std::int64_t limit,
                     const Visit& visit) {
  for (std::int64_t row = 0; row < rows; row += limit) {
    for (std::int64_t column = 0; column < width; column += limit) {
      visit(Region{row, column, std::min(limit, rows - row), std::min(limit, width - column)});
    }
  }
}

/// The elements in the dimensions from `axis` up to `end`.
inline std::int64_t product_from(const Shape& shape, int axis, int end = Shape::kMaxRank) {
  std::int64_t product = 1;
  for (; axis < std::min(end, shape.rank()); ++axis) product *= shape[axis];
  return product;
}

}  // namespace lull::detail
