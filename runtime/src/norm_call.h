// The norms and softmax differ only in which axes their statistics span, so all come through here.
#pragma once

#include "lull/norms.h"
#include "norm_chunk.h"

namespace lull::detail {

/// The caller's operands. What an operation does not have stays left out.
struct NormOperands {
  Tensor weight{}, bias{};
  Tensor center{}, scale{};  // the saved statistics
  bool measures = true;      // false where the statistics do not depend on x

  Tensor y{}, running_mean{}, running_var{};
  float eps = 0, momentum = 0;

  Tensor dy{};
  NormGradients gradients{};
};

class NormCall {
 public:
  /// Checks x. Its shape is then safe to look into.
  template <Op op>
  static NormCall on(ContextState& context, const Tensor& x) {
    return {context, kernels_of<op>(), x};
  }

  void forward(const NormShape& shape, const NormOperands& given, const ActivationView& act);
  void backward(const NormShape& shape, const NormOperands& given, const ActivationView& act);

 private:
  NormCall(ContextState& context, Table<Kernel> kernels, const Tensor& x);

  void check_weights(const NormShape& shape, const NormOperands& given);
  float* check_vector(const char* name, const Tensor& tensor, const Shape& shape, bool is_output);
  float* check_statistic(Slot which, const Tensor& tensor, bool is_output);

  [[nodiscard]] NormStage find(Pass pass, Form form, const Parameters* parameters = nullptr) const;

  /// Chunks start at multiples of `row_unit` rows, where rows are the statistics.
  template <class Stages>
  void for_each_chunk(std::int64_t row_unit, const Stages& stages);

  ContextState& context_;
  Table<Kernel> kernels_;
  Checker checker_;
  Expected like_x_;
  Matrix x_;
  NormShape shape_{};
  const float *weight_ = nullptr, *bias_ = nullptr;
};

}  // namespace lull::detail
