// linear and gated_linear differ only in having one side or two, so both come through here.
#pragma once

#include "api/guarded.h"
#include "checks/weight.h"
#include "core/parameters.h"

namespace lull::detail {

template <class Operand>
struct Named {
  const char* name;
  const Operand* operand;
};

/// One product's operands, as the caller gave them.
struct ForwardSide {
  Named<Weight> weight;
  Named<Tensor> bias, saved;
};

struct BackwardSide {
  Named<Weight> weight;
  Named<Tensor> saved, dweight, dbias;
};

/// Checks a linear operation's operands, and has the back end run it.
class LinearCall {
 public:
  LinearCall(ContextState& context, Op op, KernelTable kernels, const Tensor& x);

  void forward(const std::array<ForwardSide, kMaxSides>& sides, const ActivationView& act,
               const Tensor& y);
  void backward(const std::array<BackwardSide, kMaxSides>& sides, const Tensor& dy,
                const ActivationView& act, const Tensor& dx);

 private:
  void check_weights(const Named<Weight>& first, const Named<Weight>& second);
  void record(std::string_view pass, const Parameters& parameters) const;

  ContextState& context_;
  Op op_;
  KernelTable kernels_;
  Checker checker_;
  const Shape& x_shape_;
  Matrix x_;
  std::array<CheckedWeight, kMaxSides> weights_{};
  Shape y_shape_, bias_shape_;
};

}  // namespace lull::detail
