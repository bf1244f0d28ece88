// Ways to spoil the view of an operand, for calls that have to be refused.
#pragma once

#include <vector>

#include "lull/tensor.h"

namespace lull::harness {

enum class Damage : std::uint8_t {
  null_pointer,
  odd_pointer,
  unknown_type,
  negative_size,
  huge_size,
  too_many_dimensions,
  strided_elements,
  read_only,
  overlap,
  count
};

/// `neighbour` is what an overlap is with. Without one, the view stays as it is.
inline Tensor damaged(const Tensor& view, Damage damage, const Tensor& neighbour = {}) {
  auto* data = static_cast<std::byte*>(view.data());
  DType dtype = view.dtype();
  std::vector<std::int64_t> shape(view.shape().rank());
  for (int axis = 0; std::int64_t& size : shape) size = view.shape()[axis++];
  std::vector<std::int64_t> strides(shape.size(), 2);

  switch (damage) {
    case Damage::null_pointer: data = nullptr; break;
    case Damage::odd_pointer: ++data; break;
    case Damage::unknown_type: dtype = static_cast<DType>(UINT8_MAX); break;
    case Damage::negative_size: shape.front() = -1 - shape.front(); break;
    case Damage::huge_size: shape.back() = INT64_MAX; break;
    case Damage::too_many_dimensions: shape.insert(shape.begin(), Shape::kMaxRank, 1); break;
    case Damage::strided_elements:
      return view.width() > 1 ? view.with_strides(Shape(strides)) : view;
    case Damage::read_only:
      return Tensor(static_cast<const void*>(data), dtype, view.shape())
          .with_row_stride(view.row_stride());
    default:
      if (neighbour.is_present() && view.width() > 1)
        data = static_cast<std::byte*>(neighbour.data()) - size_of(dtype);
  }
  return Tensor(data, dtype, Shape(shape)).with_row_stride(view.row_stride());
}

}  // namespace lull::harness
