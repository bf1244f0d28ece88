#include "checks/checker.h"

#include "core/device.h"

namespace lull {

Tensor Tensor::with_strides(const Shape& strides) const {
  Tensor view = *this;
  const int rank = shape_.rank();
  view.is_row_major_ = strides.rank() == rank;
  view.has_row_stride_ = false;
  if (!view.is_row_major_ || rank > Shape::kMaxRank) return view;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape_[axis] == 0) return view;  // no element, so any strides will do
  }

  std::int64_t expected = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (shape_[axis] == 1) continue;  // its stride is never used
    if (axis < rank - 1 && !view.has_row_stride_) {
      view = view.with_row_stride(expected = strides[axis]);
    }
    if (strides[axis] != expected || __builtin_mul_overflow(expected, shape_[axis], &expected)) {
      view.is_row_major_ = false;
    }
  }
  return view;
}

namespace detail {
namespace {

/// Beyond any address space, yet far from overflowing when multiplied by an element's size.
constexpr std::int64_t kMaxElements = std::int64_t{1} << 56U;

bool multiply_within_limit(std::int64_t a, std::int64_t b, std::int64_t& product) {
  return !__builtin_mul_overflow(a, b, &product) && product <= kMaxElements;
}

Matrix to_matrix(const char* name, const Tensor& tensor) {
  const Shape& shape = tensor.shape();
  require(tensor.is_present(), name, ": expected a tensor, got none");
  require(shape.rank() <= Shape::kMaxRank, name, ": expected at most ", Shape::kMaxRank,
          " dimensions, got ", shape.rank());
  require(static_cast<std::size_t>(tensor.dtype()) < names_of(DType{}).size(), name,
          ": expected a DType, got the number ", static_cast<int>(tensor.dtype()));
  require(tensor.is_row_major(), name, ": expected strides that give dense rows an equal distance ",
          "apart, got others; copy it to row-major order");

  Matrix matrix = Matrix::dense(tensor.data(), 1, tensor.width(), tensor.dtype());
  std::int64_t elements = 1;  // with 0 taken as 1, since calls multiply any of the sizes
  for (int axis = 0; axis < shape.rank(); ++axis) {
    require(shape[axis] >= 0, name, ": expected sizes of 0 or more, got ", shape);
    require(multiply_within_limit(elements, std::max<std::int64_t>(shape[axis], 1), elements), name,
            ": expected at most 2^56 elements, got ", shape);
    if (axis + 1 < shape.rank()) matrix.rows *= shape[axis];
  }
  if (matrix.size() == 0) return matrix;

  if (matrix.rows > 1) matrix.stride = tensor.row_stride();
  std::int64_t last_row = 0;
  require(matrix.stride >= 0 && multiply_within_limit(matrix.rows - 1, matrix.stride, last_row),
          name, ": expected a row stride of 0 or more that stays within memory, got ",
          matrix.stride);
  require(last_row + matrix.width <= tensor.capacity(), name, ": the shape ", shape, " needs ",
          last_row + matrix.width, " elements, got a container of ", tensor.capacity());
  require(matrix.data != nullptr, name, ": expected data, got a null pointer");
  const auto element = static_cast<std::int64_t>(size_of(matrix.dtype));
  require((reinterpret_cast<std::uintptr_t>(matrix.data) & (element - 1)) == 0, name,
          ": expected a pointer aligned to ", element, " bytes, got an unaligned one");
  return matrix;
}

}  // namespace

bool Checker::Seen::overlaps(const Seen& other) const {
  if (end() <= other.begin || other.end() <= begin) return false;
  // Two halves of one matrix interleave without touching, so look at each row. This is an output,
  // so its stride is positive.
  for (std::int64_t row = 0; row < other.rows; ++row) {
    const auto start = static_cast<std::int64_t>(other.begin + row * other.stride_bytes - begin);
    const std::int64_t stop = start + other.row_bytes;
    if (stop <= 0) continue;
    const std::int64_t nearest = std::min((stop - 1) / stride_bytes, rows - 1);
    if (nearest * stride_bytes + row_bytes > start) return true;
  }
  return false;
}

void Checker::check_residence(const char* name, const void* data) const {
  if (device_ != nullptr) {
    device_->check(name, data);
  } else if (const auto check = Device::check_host_pointer.load(std::memory_order_relaxed)) {
    check(name, data);
  }
}

Matrix Checker::input(const char* name, const Tensor& tensor) {
  const Matrix matrix = to_matrix(name, tensor);
  if (matrix.size() > 0) {
    check_residence(name, matrix.data);
    row_padding_ = std::max(row_padding_, std::abs(matrix.stride - matrix.width));
    const auto element = static_cast<std::int64_t>(size_of(matrix.dtype));
    const Matrix span = matrix.is_dense() ? Matrix::dense(matrix.data, 1, matrix.size()) : matrix;
    seen_[count_++] = {name, reinterpret_cast<std::uintptr_t>(span.data), span.rows,
                       span.width * element, span.stride * element};
  }
  return matrix;
}

Matrix Checker::input(const char* name, const Tensor& tensor, const Expected& expected) {
  const Matrix matrix = input(name, tensor);
  require(tensor.shape() == expected.shape, name, ": expected the shape ", expected.shape, ", got ",
          tensor.shape());
  require(matrix.dtype == expected.dtype, name, ": expected the type ", expected.dtype, ", got ",
          matrix.dtype);
  return matrix;
}

Matrix Checker::output(const char* name, const Tensor& tensor, const Expected& expected,
                       int replaceable) {
  const int earlier = count_;
  const Matrix matrix = input(name, tensor, expected);
  require(tensor.is_writable(), name, ": expected writable memory, got a view of const data");
  if (matrix.size() == 0) return matrix;
  require(matrix.stride >= matrix.width, name, ": expected a row stride of at least ", matrix.width,
          ", got ", matrix.stride);

  const Seen& written = seen_[earlier];
  for (int i = 0; i < earlier; ++i) {
    const Seen& other = seen_[i];
    const bool in_place = i < replaceable && other.begin == written.begin &&
                          other.stride_bytes == written.stride_bytes && other.rows == written.rows;
    require(in_place || !written.overlaps(other), name, ": expected memory of its own",
            i < replaceable ? " or exactly that of " : " apart from ", other.name,
            ", got an overlap");
  }
  return matrix;
}

}  // namespace detail
}  // namespace lull
