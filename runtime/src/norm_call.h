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

/// What the two passes share.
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
  class Forward;
  class Backward;
  enum class Use : std::uint8_t { input, output };

  NormCall(ContextState& context, Table<Kernel> kernels, const Tensor& x);

  void check_weights(const NormShape& shape, const NormOperands& given);
  float* check_vector(const char* name, const Tensor& tensor, const Shape& shape, Use use);
  float* check_statistic(Slot which, const Tensor& tensor, Use use);

  /// Picks the view and the shape class, for these beside x, the weight and the bias.
  void settle(std::initializer_list<Matrix> tensors, std::initializer_list<const float*> statistics,
              const Parameters& parameters);

  [[nodiscard]] NormStage find(Pass pass, Form form, const Parameters* parameters = nullptr) const;
  [[nodiscard]] NormStage find_if(bool is_needed, Pass pass, Form form = Form::columns) const {
    return is_needed ? find(pass, form) : NormStage{};
  }

  /// The chunks, and how many jobs share them. Where rows are the statistics, chunks start at
  /// multiples of `row_unit`.
  [[nodiscard]] std::pair<Chunks, int> cut(std::int64_t row_unit) const;

  template <class Pass>
  void run_on_chunks(std::int64_t row_unit, const Pass& pass) {
    const std::pair plan = cut(row_unit);
    context_.share(plan.first.count(), plan.second, [&](Worker& worker, std::int64_t index) {
      NormChunk chunk(context_, worker, shape_, plan.first[index], spreader_);
      pass.run(chunk);
    });
  }

  ContextState& context_;
  Table<Kernel> kernels_;
  Checker checker_;
  Expected like_x_;
  Matrix x_;
  NormShape shape_{};
  ShapeClass shape_class_ = ShapeClass::general;
  const Kernel* spreader_ = nullptr;
  const float *weight_ = nullptr, *bias_ = nullptr;
};

}  // namespace lull::detail
