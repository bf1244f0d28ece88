// Registers each operation with PyTorch's dispatcher: its kernels, autograd and autocast.
#include <ATen/autocast_mode.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include "autograd.h"
#include "packed_weights.h"
#include "result_pool.h"

namespace lull::pytorch {
namespace {

using c10::DispatchKey;
using c10::DispatchKeySet;
using c10::OperatorHandle;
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

torch::CppFunction autograd(const Operation& operation) {
  return boxed([operation](const OperatorHandle& op, DispatchKeySet keys, Stack& stack) {
    run_with_autograd(operation, op, keys, stack);
  });
}

/// As PyTorch does: a product takes the lower precision, and a norm takes f32.
torch::CppFunction autocast(const Operation& operation, at::DeviceType device) {
  const bool is_product = operation.weights > 0;
  const std::size_t operands = is_product ? 1 + operation.weights : 1;
  return boxed([=](const OperatorHandle& op, DispatchKeySet /*keys*/, Stack& stack) {
    const c10::impl::ExcludeDispatchKeyGuard guard(
        at::autocast::get_autocast_dispatch_key_from_device_type(device));
    const at::ScalarType type = is_product ? at::autocast::get_autocast_dtype(device) : at::kFloat;
    for (c10::IValue& operand :
         std::span(stack).last(op.schema().arguments().size()).first(operands))
      operand = at::autocast::cached_cast(type, operand.toTensor(), device);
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
  library.def((name + "_plain_backward(" + arguments +
               ", Tensor?[] upstream, Tensor[] saved, bool[] wanted) -> Tensor[]")
                  .c_str());

  for (const at::DeviceType device : {at::kCPU, at::kCUDA}) {
    const bool goes_to_f32 = operation.is_f32_under_gpu_autocast && device == at::kCUDA;
    if (operation.weights == 0 && !goes_to_f32) continue;
    library.impl(operation.name,
                 torch::dispatch(at::autocast::get_autocast_dispatch_key_from_device_type(device),
                                 autocast(operation, device)));
  }
}

}  // namespace

TORCH_LIBRARY(lull, library) {
  for (const auto& family : {elementwise_operations(), product_operations(), norm_operations()}) {
    for (const Operation& operation : family) add(library, operation);
  }
  add_packing(library);
  library.def("set_caching(bool is_on) -> ()", set_pooling);
}

}  // namespace lull::pytorch
