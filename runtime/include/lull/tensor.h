#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>
#include <type_traits>

#include "lull/dtype.h"

namespace lull {

/// Up to kMaxRank sizes, or strides.
class Shape {
 public:
  static constexpr int kMaxRank = 6;

  Shape() = default;

  /// From any integers, so that `{rows, in}` compiles whatever their types are.
  template <std::integral... Size>
  Shape(Size... sizes) : sizes_{static_cast<std::int64_t>(sizes)...}, rank_(sizeof...(Size)) {
    static_assert(sizeof...(Size) <= kMaxRank);
  }

  /// A longer list is kept only in part, and any call refuses it.
  explicit Shape(std::span<const std::int64_t> sizes) : rank_(static_cast<int>(sizes.size())) {
    for (int i = 0; i < rank_ && i < kMaxRank; ++i) sizes_[i] = sizes[i];
  }

  [[nodiscard]] int rank() const { return rank_; }
  std::int64_t operator[](int axis) const { return sizes_[axis]; }
  std::int64_t& operator[](int axis) { return sizes_[axis]; }
  bool operator==(const Shape&) const = default;

 private:
  std::array<std::int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

/// Which dimension holds the channels, for parameters that have one value per channel.
enum class Layout : std::uint8_t {
  channels_last,   // [..., C]
  channels_first,  // [N, C, ...]
};

/// A row-major view of memory that the caller owns. The last dimension is dense, and all others
/// together are the rows, which may lie any distance apart. A default Tensor means "left out".
/// A view of const data can only be an input.
class Tensor {
 public:
  Tensor() = default;
  Tensor(float* data, const Shape& shape) : Tensor(data, DType::f32, shape) {}
  Tensor(const float* data, const Shape& shape) : Tensor(data, DType::f32, shape) {}
  Tensor(std::nullptr_t, const Shape& shape) : Tensor(static_cast<float*>(nullptr), shape) {}
  Tensor(void* data, DType dtype, const Shape& shape)
      : data_(data), shape_(shape), dtype_(dtype), is_present_(true), is_writable_(true) {}
  Tensor(const void* data, DType dtype, const Shape& shape)
      : data_(const_cast<void*>(data)), shape_(shape), dtype_(dtype), is_present_(true) {}

  /// A view of a vector, array or span of floats. Calls check that the shape fits into it.
  template <std::ranges::contiguous_range Range>
    requires(std::ranges::borrowed_range<Range> && std::is_class_v<std::remove_cvref_t<Range>>)
  Tensor(Range&& values, const Shape& shape) : Tensor(std::ranges::data(values), shape) {
    capacity_ = std::ranges::ssize(values);
  }

  /// The same view with rows `stride` elements apart.
  [[nodiscard]] Tensor with_row_stride(std::int64_t stride) const {
    Tensor view = *this;
    view.row_stride_ = stride;
    view.has_row_stride_ = true;
    return view;
  }

  /// The same view with a stride for each dimension, in elements. Calls refuse strides that do not
  /// amount to dense rows an equal distance apart.
  [[nodiscard]] Tensor with_strides(const Shape& strides) const;

  [[nodiscard]] bool is_present() const { return is_present_; }
  [[nodiscard]] bool is_writable() const { return is_writable_; }
  [[nodiscard]] bool is_row_major() const { return is_row_major_; }
  [[nodiscard]] void* data() const { return data_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t capacity() const { return capacity_; }
  [[nodiscard]] std::int64_t width() const {
    return shape_.rank() == 0 ? 1 : shape_[shape_.rank() - 1];
  }
  [[nodiscard]] std::int64_t row_stride() const { return has_row_stride_ ? row_stride_ : width(); }

 private:
  void* data_ = nullptr;
  Shape shape_;
  std::int64_t row_stride_ = 0;
  std::int64_t capacity_ = INT64_MAX;
  DType dtype_ = DType::f32;
  bool is_present_ = false;
  bool is_writable_ = false;
  bool is_row_major_ = true;
  bool has_row_stride_ = false;
};

}  // namespace lull
