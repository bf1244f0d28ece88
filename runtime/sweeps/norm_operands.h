// The checked operands of a norm or of softmax. Vectors are null where they are left out.
#pragma once

#include "sweeps/norm_view.h"

namespace lull::detail {

struct NormInputs {
  KernelTable kernels;  // the operation's
  NormView view;
  const Parameters* parameters = nullptr;
  Matrix x{};
  const float *weight = nullptr, *bias = nullptr;
  float *center = nullptr, *scale = nullptr;  // the saved statistics, which forward writes
  bool measures = true;                       // false where they do not depend on x
};

struct NormForwardCall : NormInputs {
  Matrix y{};
  float *running_mean = nullptr, *running_var = nullptr;
  float eps = 0, momentum = 0;

  [[nodiscard]] auto tensors() const { return std::array{x, y}; }
};

struct NormBackwardCall : NormInputs {
  Matrix dy{}, dx{};
  float *dweight = nullptr, *dbias = nullptr;

  [[nodiscard]] auto tensors() const { return std::array{x, dy, dx}; }
  [[nodiscard]] bool has_sums() const {
    return dweight != nullptr || dbias != nullptr || parameters->wants_gradients();
  }
};

}  // namespace lull::detail
