// One call of an operator: its arguments, and PyTorch's tensors as Lull's views.
//
// An operator allocates its results from symbolic sizes and does the rest inside `run`, so the same
// code tells the compiler what it returns.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <c10/core/DeviceGuard.h>
#include <lull/lull.h>

namespace lull::pytorch {

using Tensors = std::vector<at::Tensor>;

/// Where each part of the arguments starts. All of an operation's operators share them, and
/// backward adds the last three.
struct Signature {
  int operands;  // tensors that may have a gradient
  int options;

  [[nodiscard]] int name() const { return operands + options; }
  [[nodiscard]] int kinds() const { return name() + 1; }
  [[nodiscard]] int constants() const { return name() + 2; }
  [[nodiscard]] int parameters() const { return name() + 3; }
  [[nodiscard]] int dy() const { return name() + 4; }
  [[nodiscard]] int saved() const { return name() + 5; }
  [[nodiscard]] int wanted() const { return name() + 6; }
};

enum class Phase : std::uint8_t { inference, training, backward };

/// How Lull sees a tensor: with its dimensions in `order`, outermost first, and then as `shape`.
struct Frame {
  at::DimVector shape;
  at::DimVector order{};  // empty to keep them as they are
};

/// The dimensions from `axis` on as columns, and the others as rows.
Frame as_matrix(const at::Tensor& tensor, std::int64_t axis);

/// 0, 1, 2 and so on.
at::DimVector natural_order(std::size_t rank);

/// The order in memory, outermost first, of what a pointwise operator of PyTorch makes of `x`.
at::DimVector pointwise_order(const at::Tensor& x);

/// Throws for a type that Lull lacks.
DType dtype_of(const at::Tensor& tensor);

/// Throws the message of a call that failed.
void succeed(const Status& status);

class Call {
 public:
  Call(Signature signature, Phase phase, at::ArrayRef<c10::IValue> arguments);

  /// One that was left out is undefined.
  template <std::size_t count>
  [[nodiscard]] std::array<at::Tensor, count> operands() const {
    std::array<at::Tensor, count> tensors;
    std::copy_n(inputs_.begin(), count, tensors.begin());
    return tensors;
  }
  [[nodiscard]] const c10::IValue& option(int index) const {
    return arguments_[signature_.operands + index];
  }
  [[nodiscard]] at::TensorList parameters() const {
    return at::TensorList(inputs_).slice(signature_.operands);
  }
  [[nodiscard]] bool draws() const;
  [[nodiscard]] bool is_identity() const;
  [[nodiscard]] bool saves() const { return phase_ == Phase::training; }

  [[nodiscard]] const at::Tensor& dy() const { return arguments_[signature_.dy()].toTensor(); }
  /// Undefined if the forward pass saved fewer.
  [[nodiscard]] at::Tensor saved(std::size_t index) const;

  /// The gradient of an operand, in that order in memory. Undefined unless it is wanted.
  at::Tensor gradient(int operand, at::IntArrayRef order = {});
  /// The same for an operand that Lull takes in f32. Autograd converts it back.
  at::Tensor float_gradient(int operand);
  /// The wanted ones, with the parameters' last.
  [[nodiscard]] Tensors gradients() const;

  /// A dense result, with its dimensions in that order in memory.
  [[nodiscard]] at::Tensor allocate(c10::SymIntArrayRef shape, at::ScalarType type,
                                    at::IntArrayRef order = {}) const;

  /// Calls body(context) and throws what it reports, unless only the results' shapes are asked for.
  template <class Body>
  void run(const Body& body) {
    if (device_.is_meta()) return;
    const c10::OptionalDeviceGuard guard(device_.is_cpu() ? std::nullopt : std::optional(device_));
    succeed(body(context()));
    for (const auto& [to, from] : staged_) to.copy_(from);
  }

  // These are for the body. An undefined tensor gives an operand that is left out.

  /// Copies a tensor whose strides Lull cannot follow.
  Tensor input(const at::Tensor& tensor, const Frame& frame);
  /// For a result that is dense in the frame's order.
  static Tensor result(const at::Tensor& tensor, const Frame& frame);
  /// For one that may be in another order, and is then filled from a copy.
  Tensor output(const at::Tensor& tensor, const Frame& frame);
  Tensor float_input(const at::Tensor& tensor, const Frame& frame);
  Tensor float_input(const at::Tensor& tensor) { return float_input(tensor, flat(tensor)); }
  static Tensor float_output(const at::Tensor& tensor) { return result(tensor, flat(tensor)); }

  /// The activation, with each tensor among its parameters seen in frame_of(tensor).
  ActivationView activation(c10::function_ref<Frame(const at::Tensor&)> frame_of);
  /// The same for parameters that are single values, one-dimensional, or of the shape `channels`.
  ActivationView activation_along(at::IntArrayRef channels);

 private:
  static Frame flat(const at::Tensor& tensor);
  [[nodiscard]] bool is_wanted(std::size_t input) const;
  [[nodiscard]] Context& context() const;

  Signature signature_;
  Phase phase_;
  at::ArrayRef<c10::IValue> arguments_;
  c10::SmallVector<at::Tensor> inputs_, gradients_;  // of the operands, then of the parameters
  at::Device device_ = at::kCPU;
  std::array<Parameter, ActivationView::kMaxParameters> parameters_;
  Tensors copies_;
  std::vector<std::pair<at::Tensor, at::Tensor>> staged_;  // results, and what fills them
};

/// The operands and the parameters among an operator's arguments.
c10::SmallVector<at::Tensor> inputs_of(Signature signature, at::ArrayRef<c10::IValue> arguments);

}  // namespace lull::pytorch
