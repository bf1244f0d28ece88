// The norms and softmax differ only in which axes their statistics span, so all come through here.
#pragma once

#include "api/guarded.h"
#include "checks/checker.h"
#include "lull/norms.h"
#include "sweeps/norm_operands.h"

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

/// Checks a norm's operands, and has the back end run it.
class NormCall {
 public:
  /// Checks x. Its shape is then safe to look into.
  NormCall(ContextState& context, KernelTable kernels, const Tensor& x);

  void forward(const NormView& view, const NormOperands& given, const ActivationView& act);
  void backward(const NormView& view, const NormOperands& given, const ActivationView& act);

 private:
  enum class Use : std::uint8_t { input, output };

  NormInputs check_weights(const NormView& view, const NormOperands& given);
  float* check_vector(const char* name, const Tensor& tensor, const Shape& shape, Use use);
  void check_statistics(NormInputs& call, const NormOperands& given, Use use);
  template <class Call>
  void run_and_record(Call& call, const NormView& view, std::string_view pass);

  ContextState& context_;
  KernelTable kernels_;
  Checker checker_;
  Expected like_x_;
  Matrix x_;
};

}  // namespace lull::detail
