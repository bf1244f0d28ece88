#pragma once

#include "failure.h"
#include "matrix.h"

namespace lull::detail {

/// The longest sum that a call may ask for.
constexpr std::int64_t kMaxReduction = INT32_MAX;

/// What an operand has to be.
struct Expected {
  const Shape& shape;
  DType dtype;
};

/// Checks the operands of one call, each alone and against those before it. Inputs come first.
class Checker {
 public:
  /// The operand that the others are measured by.
  Matrix input(const char* name, const Tensor& tensor);
  Matrix input(const char* name, const Tensor& tensor, const Expected& expected);
  Matrix optional_input(const char* name, const Tensor& tensor, const Expected& expected) {
    return tensor.is_present() ? input(name, tensor, expected) : Matrix{};
  }

  Matrix output(const char* name, const Tensor& tensor, const Expected& expected);
  Matrix optional_output(const char* name, const Tensor& tensor, const Expected& expected) {
    return tensor.is_present() ? output(name, tensor, expected) : Matrix{};
  }

  /// Lets an output be exactly one of the inputs checked so far.
  void allow_in_place() { in_place_count_ = count_; }

 private:
  struct Seen {
    const char* name;
    std::uintptr_t begin;
    std::int64_t rows, row_bytes, stride_bytes;

    [[nodiscard]] std::uintptr_t end() const { return begin + (rows - 1) * stride_bytes + row_bytes; }
    [[nodiscard]] bool overlaps(const Seen& other) const;
  };

  static constexpr int kMaxOperands = 24;
  std::array<Seen, kMaxOperands> seen_;
  int count_ = 0;
  int in_place_count_ = 0;
};

inline void require_summable(const char* name, std::int64_t terms) {
  require(terms <= kMaxReduction, name, ": a sum may have at most ", kMaxReduction, " terms, got ", terms);
}

}  // namespace lull::detail
