#pragma once

#include "core/failure.h"
#include "core/matrix.h"

namespace lull::detail {

/// What an operand has to be.
struct Expected {
  const Shape& shape;
  DType dtype;
};

class Device;

/// Checks the operands of one call, each alone and against those before it. Inputs come first.
class Checker {
 public:
  explicit Checker(Device* device) : device_(device) {}

  /// Refuses memory that lies elsewhere than the call runs.
  void check_residence(const char* name, const void* data) const;

  /// The most elements between two rows of any operand so far.
  [[nodiscard]] std::int64_t row_padding() const { return row_padding_; }

  [[nodiscard]] bool is_on_device() const { return device_ != nullptr; }

  /// The operand that the others are measured by.
  Matrix input(const char* name, const Tensor& tensor);
  Matrix input(const char* name, const Tensor& tensor, const Expected& expected);
  Matrix optional_input(const char* name, const Tensor& tensor, const Expected& expected) {
    return tensor.is_present() ? input(name, tensor, expected) : Matrix{};
  }

  /// It may be exactly one of the first `replaceable` inputs, which have its shape.
  Matrix output(const char* name, const Tensor& tensor, const Expected& expected,
                int replaceable = 0);
  Matrix optional_output(const char* name, const Tensor& tensor, const Expected& expected) {
    return tensor.is_present() ? output(name, tensor, expected) : Matrix{};
  }

 private:
  struct Seen {
    const char* name;
    std::uintptr_t begin;
    std::int64_t rows, row_bytes, stride_bytes;

    [[nodiscard]] std::uintptr_t end() const {
      return begin + (rows - 1) * stride_bytes + row_bytes;
    }
    [[nodiscard]] bool overlaps(const Seen& other) const;
  };

  static constexpr int kMaxOperands = 32;
  Device* device_;
  std::array<Seen, kMaxOperands> seen_;
  int count_ = 0;
  std::int64_t row_padding_ = 0;
};

inline void require_dense(const char* name, const Matrix& matrix) {
  require(matrix.is_dense(), name, ": expected dense rows, got a row stride of ", matrix.stride);
}

inline void require_summable(const char* name, std::int64_t terms) {
  require(terms <= kMaxReduction, name, ": a sum may have at most ", kMaxReduction, " terms, got ",
          terms);
}

}  // namespace lull::detail
