#pragma once

#include <algorithm>
#include <cstddef>

#include "kernel_arguments.h"
#include "kernel_key.h"

namespace lull::detail {

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Where the part of that `index` starts, when `count` things are dealt out evenly to `parts`.
constexpr std::int64_t start_of_part(std::int64_t count, std::int64_t index, std::int64_t parts) {
  return count / parts * index + count % parts * index / parts;
}

inline bool is_aligned(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data) % kWideBytes == 0;
}

/// A rectangle of a matrix whose sides fit Halide's 32-bit extents.
struct Piece {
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
  [[nodiscard]] Matrix part(const Piece& piece) const {
    return {at(piece.row, piece.column), piece.rows, piece.width, stride, dtype, is_present};
  }
};

template <class Visit>
void for_each_piece(std::int64_t rows, std::int64_t width, std::int64_t limit, const Visit& visit) {
  for (std::int64_t row = 0; row < rows; row += limit) {
    for (std::int64_t column = 0; column < width; column += limit) {
      visit(Piece{row, column, std::min(limit, rows - row), std::min(limit, width - column)});
    }
  }
}

struct Axis {
  std::int64_t extent, stride;
};

/// Describes memory to a kernel, innermost axis first.
template <std::size_t rank>
void describe(Buffer& buffer, const void* data, const Axis (&axes)[rank]) {  // NOLINT(*-c-arrays)
  buffer.host = buffer.device = const_cast<void*>(data);
  buffer.dimensions = buffer.dimension_storage.data();
  for (std::size_t i = 0; i < rank; ++i) {
    buffer.dimension_storage[i] = {0, static_cast<std::int32_t>(axes[i].extent), 0, 0};
    buffer.strides[i] = axes[i].stride;
  }
}

/// An operand that was left out gets an extent of 0, which is how kernels know.
inline void describe(Buffer& buffer, const Matrix& matrix, const Piece& piece) {
  if (matrix.is_present) {
    describe(buffer, matrix.at(piece.row, piece.column),
             {{piece.width, 1}, {piece.rows, matrix.stride}});
  } else {
    describe(buffer, nullptr, {{0, 1}, {0, 0}});
  }
}

}  // namespace lull::detail
