#pragma once

#include <functional>
#include <string>
#include <vector>

#include "math/primitives.h"

namespace lull::generators {

/// An activation at one point. What a kernel leaves unused is never computed.
struct Activated {
  Expr value;
  Expr slope;
  /// One for each trainable parameter. Those come first in the parameter list.
  std::vector<Expr> parameter_slopes{};
};

struct Activation {
  std::string name;
  int parameters = 0;
  std::function<Activated(const Expr& x, const std::vector<Expr>& parameters)> apply;
};

/// Wraps a function of (x, parameter...), taking the count of parameters from its signature.
template <class... Parameters>
Activation define(std::string name, Activated (*function)(const Expr&, Parameters...)) {
  return {.name = std::move(name),
          .parameters = sizeof...(Parameters),
          .apply = [function](const Expr& x, const std::vector<Expr>& parameters) {
            return [&]<std::size_t... i>(std::index_sequence<i...>) {
              return function(x, parameters.at(i)...);
            }(std::index_sequence_for<Parameters...>{});
          }};
}

}  // namespace lull::generators
