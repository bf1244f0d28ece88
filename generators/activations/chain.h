#pragma once

#include "activations/activation.h"
#include "lull/activations.h"

namespace lull::generators {

/// second(first(x)), with the first's parameters and then the second's.
inline Activation chain(const Activation& first, const Activation& second) {
  const int split = first.signature.parameters;
  const auto apply = [=](const Expr& x, const std::vector<Expr>& parameters) {
    const Activated inner = first.apply(x, parameters);
    const Activated outer =
        second.apply(inner.value, {parameters.begin() + split, parameters.end()});
    Activated both{
        .value = outer.value, .slope = outer.slope * inner.slope, .short_value = outer.short_value};
    for (const Expr& slope : inner.parameter_slopes) {  // which may have overflowed
      both.parameter_slopes.push_back(select(outer.slope == 0.0F, 0.0F, outer.slope * slope));
    }
    std::ranges::copy(outer.parameter_slopes, std::back_inserter(both.parameter_slopes));
    return both;
  };
  detail::Signature signature = first.signature;
  signature.parameters += second.signature.parameters;
  signature.trainable |= second.signature.trainable << split;
  signature.drawn |= second.signature.drawn << split;
  std::vector<std::string> names = first.parameter_names;
  for (const std::string& name : second.parameter_names) names.push_back("then_" + name);
  return {first.name + std::string(ActivationView::Name::kThen) + second.name, names, signature,
          apply};
}

}  // namespace lull::generators
