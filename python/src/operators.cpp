// Registers each operation with PyTorch's dispatcher: its kernels, autograd and autocast.
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>

#include "operation.h"
#include "packed_weights.h"
#include "result_pool.h"

namespace lull::pytorch {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;
using c10::OperatorHandle;
using torch::autograd::AutogradContext;
using torch::jit::Stack;

/// A boxed kernel from a function of (operator, keys, stack).
template <class Function>
torch::CppFunction boxed(Function function) {
  struct Functor : c10::OperatorKernel {
    explicit Functor(Function given) : function(std::move(given)) {}
    void operator()(const OperatorHandle& op, DispatchKeySet keys, Stack* stack) {
      function(op, keys, *stack);
    }
    Function function;
  };
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Functor>(std::move(function)));
}

OperatorHandle operator_named(const std::string& name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.c_str(), "");
}

torch::CppFunction kernel(const Operation& operation, Phase phase) {
  return boxed([operation, phase](const OperatorHandle& op, DispatchKeySet /*keys*/, Stack& stack) {
    const std::size_t count = op.schema().arguments().size();
    Call call(operation.signature(), phase, torch::jit::last(stack, count));
    Tensors results;
    if (phase == Phase::backward) {
      operation.backward(call);
      results = call.gradients();
    } else {
      results = operation.forward(call);
      std::erase_if(results, [](const at::Tensor& result) { return !result.defined(); });
    }
    torch::jit::drop(stack, count);
    if (phase == Phase::inference) {
      std::ranges::move(results, std::back_inserter(stack));
    } else {
      stack.emplace_back(results);
    }
  });
}

/// Runs `name_training` now and `name_backward` later, with the same arguments.
struct Differentiable : torch::autograd::Function<Differentiable> {
  /// `inputs` are the operands that were given, and the parameters. All results but y go to `rest`.
  static at::Tensor forward(AutogradContext* context, at::TensorList inputs,
                            const Operation* operation, Stack* arguments, Tensors* rest) {
    const std::string name = std::string("lull::") + operation->name;
    Stack stack = *arguments;
    {
      const at::AutoDispatchBelowADInplaceOrView guard;
      operator_named(name + "_training").callBoxed(stack);
    }
    const Tensors results = stack[0].toTensorVector();
    const auto saved = results.begin() + operation->results;
    rest->assign(results.begin() + 1, saved);

    // Tensors are only kept through autograd, for its hooks and its check of versions.
    Tensors kept = inputs.vec();
    kept.insert(kept.end(), saved, results.end());
    context->save_for_backward(kept);
    const Signature signature = operation->signature();
    for (int i = 0; i < signature.name(); ++i) {
      c10::IValue& argument = (*arguments)[i];
      if (argument.isTensor())
        argument = i < signature.operands ? c10::IValue(true) : c10::IValue();
    }
    arguments->back() = std::ssize(arguments->back().toListRef());
    context->saved_data = {{"operator", name + "_backward"},
                           {"operands", signature.operands},
                           {"arguments", c10::ivalue::Tuple::create(std::move(*arguments))}};
    return results[0];
  }

  static Tensors backward(AutogradContext* context, const Tensors& dy) {
    Stack stack = context->saved_data["arguments"].toTupleRef().elements().vec();
    const Tensors kept = context->get_saved_variables();
    std::vector<bool> wanted;
    std::size_t inputs = 0;
    const auto next_input = [&] {
      wanted.push_back(context->needs_input_grad(inputs));
      return kept[inputs++];
    };
    for (c10::IValue& operand : std::span(stack).first(context->saved_data["operands"].toInt())) {
      if (operand.isNone()) {
        wanted.push_back(false);
      } else {
        operand = next_input();
      }
    }
    Tensors parameters(stack.back().toInt());
    std::ranges::generate(parameters, next_input);
    stack.back() = parameters;
    torch::jit::push(stack, dy[0], at::TensorList(kept).slice(inputs), wanted);
    operator_named(context->saved_data["operator"].toStringRef()).callBoxed(stack);

    constexpr std::size_t kOtherArguments = 3;  // of forward
    Tensors gradients(inputs + kOtherArguments);
    for (std::size_t input = 0, next = 0; input < inputs; ++input) {
      if (context->needs_input_grad(input))
        gradients[input] = stack[0].toListRef()[next++].toTensor();
    }
    return gradients;
  }
};

torch::CppFunction autograd(const Operation& operation) {
  return boxed([operation](const OperatorHandle& op, DispatchKeySet keys, Stack& stack) {
    const std::size_t count = op.schema().arguments().size();
    auto inputs = inputs_of(operation.signature(), torch::jit::last(stack, count));
    inputs.erase(std::remove_if(inputs.begin(), inputs.end(), std::not_fn(&at::Tensor::defined)),
                 inputs.end());
    for (const at::Tensor& input : inputs) {
      TORCH_CHECK_NOT_IMPLEMENTED(!input._fw_grad(/*level=*/0).defined(), "lull.", operation.name,
                                  " has no forward-mode derivative");
    }
    if (!at::GradMode::is_enabled() || std::ranges::none_of(inputs, [](const at::Tensor& input) {
          return input.requires_grad();
        })) {
      const at::AutoDispatchBelowADInplaceOrView guard;
      return op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, &stack);
    }
    Stack arguments = torch::jit::pop(stack, count);
    Tensors rest;
    stack.emplace_back(
        Differentiable::apply(at::TensorList(inputs), &operation, &arguments, &rest));
    std::ranges::move(rest, std::back_inserter(stack));
  });
}

torch::CppFunction autocast(int operands, at::DeviceType device) {
  return boxed([=](const OperatorHandle& op, DispatchKeySet /*keys*/, Stack& stack) {
    const c10::impl::ExcludeDispatchKeyGuard guard(
        at::autocast::get_autocast_dispatch_key_from_device_type(device));
    for (c10::IValue& operand :
         std::span(stack).last(op.schema().arguments().size()).first(operands))
      operand = at::autocast::cached_cast(at::autocast::get_autocast_dtype(device),
                                          operand.toTensor(), device);
    op.callBoxed(stack);
  });
}

void add(torch::Library& library, const Operation& operation) {
  std::string arguments;
  for (const auto& group : {operation.operands, operation.options}) {
    for (const std::string& argument : group) arguments += argument + ", ";
  }
  arguments += "str act, str kinds, float[] constants, Tensor[] parameters";

  const auto define = [&](const std::string& name, const std::string& rest, Phase phase) {
    library.def((name + "(" + arguments + rest).c_str(), {at::Tag::pt2_compliant_tag});
    for (const DispatchKey key : {DispatchKey::CPU, DispatchKey::CUDA, DispatchKey::Meta})
      library.impl(name.c_str(), torch::dispatch(key, kernel(operation, phase)));
    library.impl(name.c_str(),
                 torch::dispatch(DispatchKey::Autograd,
                                 phase == Phase::inference
                                     ? autograd(operation)
                                     : torch::autograd::autogradNotImplementedFallback()));
  };
  const std::string name = operation.name;
  define(name,
         ") -> (" + c10::Join(", ", std::vector<std::string>(operation.results, "Tensor")) + ")",
         Phase::inference);
  define(name + "_training", ") -> Tensor[]", Phase::training);
  define(name + "_backward", ", Tensor dy, Tensor[] saved, bool[] wanted) -> Tensor[]",
         Phase::backward);

  for (const at::DeviceType device : {at::kCPU, at::kCUDA}) {
    if (operation.autocast_operands == 0) break;
    library.impl(operation.name,
                 torch::dispatch(at::autocast::get_autocast_dispatch_key_from_device_type(device),
                                 autocast(operation.autocast_operands, device)));
  }
}

}  // namespace

TORCH_LIBRARY(lull, library) {
  for (const auto& family : {elementwise_operations(), product_operations(), norm_operations()}) {
    for (const Operation& operation : family) add(library, operation);
  }
  library.def("set_caching(bool is_on) -> ()", [](bool is_on) {
    set_packing(is_on);
    set_pooling(is_on);
  });
}

}  // namespace lull::pytorch
