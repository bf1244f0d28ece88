// Hands a checked call to the CPU's planner or to the GPU's.
#pragma once

#include <variant>

#include "cpu/product.h"
#include "cpu/sweeps.h"
#include "cuda/product.h"
#include "cuda/sweeps.h"

namespace lull::detail {

inline ElementwiseSweep plan(ContextState& context, const ElementwiseCall& call) {
  return {
      context, call,
      context.device ? cuda::plan_elementwise(call, context.machine) : cpu::plan_elementwise(call)};
}

template <std::derived_from<NormInputs> Call>
void run(ContextState& context, const Call& call) {
  context.device ? cuda::run(context, call) : cpu::run(context, call);
}

/// A product that does nothing until it is planned.
class PlannedProduct {
 public:
  /// Finds the kernels and writes nothing. The call has to outlive this.
  void plan(ContextState& context, const ProductCall& call) {
    if (context.device) {
      product_.emplace<cuda::Product>(context, call);
    } else {
      product_.emplace<cpu::Product>(context, call);
    }
  }

  void run() const {
    if (const auto* on_cpu = std::get_if<cpu::Product>(&product_)) on_cpu->run();
    if (const auto* on_gpu = std::get_if<cuda::Product>(&product_)) on_gpu->run();
  }

  /// What a backward pass keeps the pre-activation's gradient in. cuBLASLt takes only one type.
  static DType gradient_type(const ContextState& context, DType x) {
    return context.device ? x : DType::f32;
  }

 private:
  std::variant<std::monostate, cpu::Product, cuda::Product> product_;
};

}  // namespace lull::detail
