// One autograd function serves every operation. It runs `name_training` now, and `name_backward`
// later with the same arguments.
#include "autograd.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/custom_function.h>

namespace lull::pytorch {
namespace {

using c10::DispatchKey;
using torch::autograd::AutogradContext;
using torch::jit::Stack;

c10::OperatorHandle operator_named(const std::string& name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), "");
}

/// Which of a product's tensors its backward pass reads.
class ProductNeeds {
 public:
  ProductNeeds(int weights, c10::ArrayRef<at::Tensor> inputs)
      : weights_(weights), inputs_(inputs) {}

  [[nodiscard]] bool operand(int index) const {
    if (index == 0) return std::ranges::any_of(inputs_.slice(1, weights_), learns);
    return index <= weights_ && learns(inputs_[0]);
  }

  /// Whether anything learns but the up side's own weight and bias.
  [[nodiscard]] bool up() const {
    constexpr int kUpWeight = 2, kUpBias = 4;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
      if (i != kUpWeight && i != kUpBias && learns(inputs_[i])) return true;
    }
    return false;
  }

 private:
  static bool learns(const at::Tensor& tensor) {
    return tensor.defined() && tensor.requires_grad();
  }

  int weights_;
  c10::ArrayRef<at::Tensor> inputs_;
};

/// In an operand's place until backward: true for one that is saved, or else its type and sizes.
c10::IValue placeholder(const at::Tensor& operand, bool is_saved) {
  if (is_saved) return true;
  return c10::ivalue::Tuple::create(operand.scalar_type(), operand.sym_sizes());
}

/// An operand whose values are never read. All its rows are the same memory.
at::Tensor stand_in(const c10::IValue& placeholder, c10::Device device) {
  const auto& parts = placeholder.toTupleRef().elements();
  const std::vector<c10::SymInt> sizes = parts[1].toSymIntVector();
  return at::empty_symint({sizes.back()}, at::dtype(parts[0].toScalarType()).device(device))
      .expand_symint(sizes);
}

/// Whether a gradient is batched, wrapped by torch.func, or has a forward-mode derivative.
bool is_transformed(const at::Tensor& dy) {
  constexpr c10::DispatchKeySet kWrappers(
      {DispatchKey::Batched, DispatchKey::FuncTorchBatched, DispatchKey::FuncTorchGradWrapper});
  return dy.key_set().has_any(kWrappers) || dy._fw_grad(/*level=*/0).defined();
}

struct Differentiable : torch::autograd::Function<Differentiable> {
  /// `inputs` are the operands that were given, and the parameters. All results but y go to `rest`.
  ///
  /// After y it returns a product's pre-activations. A second derivative flows back through them,
  /// so it needs no operand that the first did not.
  static Tensors forward(AutogradContext* context, at::TensorList inputs,
                         const Operation* operation, Stack* arguments, Tensors* rest) {
    const std::string name = std::string("lull::") + operation->name;
    const Signature signature = operation->signature();
    const auto all_inputs = inputs_of(signature, *arguments);
    const ProductNeeds needs(operation->weights, all_inputs);
    Stack stack = *arguments;
    {
      const at::AutoDispatchBelowADInplaceOrView guard;
      operator_named(name + "_training").callBoxed(stack);
    }
    Tensors results = stack[0].toTensorVector();
    if (operation->weights == 2 && !needs.up()) results.pop_back();
    const auto saved = results.begin() + operation->results;
    rest->assign(results.begin() + 1, saved);

    // Tensors are only kept through autograd, for its hooks and its check of versions.
    Tensors kept;
    for (int i = 0; i < signature.name(); ++i) {
      c10::IValue& argument = (*arguments)[i];
      if (!argument.isTensor()) continue;
      const bool is_saved = operation->weights == 0 || needs.operand(i);
      if (i < signature.operands && is_saved) kept.push_back(argument.toTensor());
      argument =
          i < signature.operands ? placeholder(argument.toTensor(), is_saved) : c10::IValue();
    }
    const auto parameters = std::ssize(arguments->back().toListRef());
    kept.insert(kept.end(), inputs.end() - parameters, inputs.end());
    kept.insert(kept.end(), saved, results.end());
    arguments->back() = parameters;
    context->save_for_backward(kept);
    context->set_materialize_grads(false);
    context->saved_data = {{"operator", name},
                           {"operands", signature.operands},
                           {"arguments", c10::ivalue::Tuple::create(std::move(*arguments))}};
    if (operation->weights == 0) results.resize(1);
    return results;
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    constexpr std::size_t kOtherArguments = 3;  // of forward
    Stack stack = context->saved_data["arguments"].toTupleRef().elements().vec();
    const Tensors kept = context->get_saved_variables();
    const auto operands = std::span(stack).first(context->saved_data["operands"].toInt());
    Tensors parameters(stack.back().toInt());
    const std::size_t inputs =
        std::ranges::count(operands, false, &c10::IValue::isNone) + parameters.size();
    Tensors gradients(inputs + kOtherArguments);
    const auto first = std::ranges::find_if(upstream, &at::Tensor::defined);
    if (first == upstream.end()) return gradients;

    std::vector<bool> wanted;
    auto next_kept = kept.begin();
    std::size_t input = 0;
    for (c10::IValue& operand : operands) {
      wanted.push_back(!operand.isNone() && context->needs_input_grad(input++));
      if (operand.isBool()) operand = *next_kept++;
      if (operand.isTuple()) operand = stand_in(operand, first->device());
    }
    for (at::Tensor& parameter : parameters) {
      wanted.push_back(context->needs_input_grad(input++));
      parameter = *next_kept++;
    }
    stack.back() = parameters;
    run_backward(context->saved_data["operator"].toStringRef(), stack, upstream,
                 Tensors(next_kept, kept.end()), wanted);

    for (std::size_t i = 0, next = 0; i < inputs; ++i) {
      if (context->needs_input_grad(i)) gradients[i] = stack[0].toListRef()[next++].toTensor();
    }
    return gradients;
  }

  /// The kernels give first derivatives of ordinary tensors, and plain PyTorch gives the rest.
  static void run_backward(const std::string& name, Stack& stack, const Tensors& upstream,
                           const Tensors& saved, const std::vector<bool>& wanted) {
    const bool is_second =
        std::any_of(upstream.begin() + 1, upstream.end(), std::mem_fn(&at::Tensor::defined));
    if (!is_second && !at::GradMode::is_enabled() && !is_transformed(upstream[0])) {
      torch::jit::push(stack, upstream[0], saved, wanted);
      return operator_named(name + "_backward").callBoxed(stack);
    }
    c10::List<std::optional<at::Tensor>> given;
    for (const at::Tensor& gradient : upstream)
      given.push_back(gradient.defined() ? std::optional(gradient) : std::nullopt);
    torch::jit::push(stack, given, saved, wanted);
    // Straight to the Python function, since vmap would look for a rule for the whole operator.
    operator_named(name + "_plain_backward")
        .callBoxedForDispatchKey(DispatchKey::CompositeImplicitAutograd, stack);
  }
};

}  // namespace

void run_with_autograd(const Operation& operation, const c10::OperatorHandle& op,
                       c10::DispatchKeySet keys, Stack& stack) {
  const std::size_t count = op.schema().arguments().size();
  auto inputs = inputs_of(operation.signature(), torch::jit::last(stack, count));
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(), std::not_fn(&at::Tensor::defined)),
               inputs.end());
  for (const at::Tensor& input : inputs) {
    TORCH_CHECK_NOT_IMPLEMENTED(!input._fw_grad(/*level=*/0).defined(), "torch.ops.lull.",
                                operation.name,
                                " has no forward-mode derivative; call it through lull.torch");
  }
  if (!at::GradMode::is_enabled() ||
      std::ranges::none_of(inputs, [](const at::Tensor& input) { return input.requires_grad(); })) {
    const at::AutoDispatchBelowADInplaceOrView guard;
    return op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, &stack);
  }
  Stack arguments = torch::jit::pop(stack, count);
  Tensors rest;
  stack.emplace_back(
      Differentiable::apply(at::TensorList(inputs), &operation, &arguments, &rest).front());
  std::ranges::move(rest, std::back_inserter(stack));
}

}  // namespace lull::pytorch
