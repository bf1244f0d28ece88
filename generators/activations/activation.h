#pragma once

#include <functional>
#include <string>
#include <vector>

#include "abi/names.h"
#include "abi/registry.h"
#include "math/primitives.h"

namespace lull::generators {

/// An activation at one point. What a kernel leaves unused is never computed.
struct Activated {
  Expr value;
  Expr slope;
  /// One for each trainable parameter, in order.
  std::vector<Expr> parameter_slopes{};

  /// A cheaper `value` for a result of 16 bits. Only one that nothing cancels in can have it.
  Expr short_value{};

  /// A `value` that costs a little more, but keeps its speed at a subnormal input.
  Expr steady_value{};

  [[nodiscard]] Expr value_for(DType result) const {
    return result != DType::f32 && short_value.defined() ? short_value : value;
  }
};

/// A parameter that is drawn anew for each element, uniform in [−½, ½).
struct Drawn {
  Expr value;
};

struct Activation {
  [[nodiscard]] detail::Word word() const { return std::string_view(name); }

  std::string name;
  std::vector<std::string> parameter_names;
  detail::Signature signature;
  std::function<Activated(const Expr& x, const std::vector<Expr>& parameters)> apply;
};

/// Wraps a function of (x, parameter...), whose trainable parameters come first. Their names go
/// into the library's messages, its manifest and the kernels' loop nests.
template <class... Parameters>
Activation define(std::string name, Activated (*function)(const Expr&, Parameters...),
                  const std::array<const char*, sizeof...(Parameters)>& parameter_names = {}) {
  static_assert(sizeof...(Parameters) <= ActivationView::kMaxParameters);
  const auto apply = [function](const Expr& x, const std::vector<Expr>& parameters) {
    return [&]<std::size_t... i>(std::index_sequence<i...>) {
      return function(x, {parameters.at(i)}...);
    }(std::index_sequence_for<Parameters...>{});
  };
  const Expr any = Halide::Param<float>();
  const auto slopes = apply(any, std::vector(sizeof...(Parameters), any)).parameter_slopes;

  detail::Signature signature{.trainable = static_cast<std::uint8_t>((1U << slopes.size()) - 1)};
  ((signature.drawn |= std::is_same_v<Parameters, const Drawn&> << signature.parameters++), ...);
  return {std::move(name), {parameter_names.begin(), parameter_names.end()}, signature, apply};
}

}  // namespace lull::generators
