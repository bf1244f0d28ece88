#pragma once

#include <map>

#include "core/device.h"

namespace lull::detail {

/// cuBLASLt in one CUDA context. Halide 21 cannot reach the tensor cores, and this can.
class Cublas {
 public:
  explicit Cublas(bool allow_tf32);

  /// Plans the product, once for each shape. False if cuBLASLt has no kernel for it.
  bool can_multiply(const Multiplication& product) { return plan(product).is_possible; }
  void multiply(const Multiplication& product, void* stream);

 private:
  using Handle = std::unique_ptr<void, int (*)(void*)>;

  /// cublasLtMatmulHeuristicResult_t
  struct Choice {
    std::array<std::uint64_t, 8> algorithm;
    std::array<std::uint64_t, 4> details;
  };

  struct Plan {
    std::vector<Handle> descriptions;  // of the operation, right, left and y
    Choice choice{};
    bool is_possible = false;
  };

  const Plan& plan(const Multiplication& product);
  [[nodiscard]] Plan make_plan(const Multiplication& product) const;

  bool allow_tf32_;
  Handle handle_;
  std::shared_ptr<void> workspace_;
  std::map<std::array<std::int64_t, 12>, Plan> plans_;
};

}  // namespace lull::detail
