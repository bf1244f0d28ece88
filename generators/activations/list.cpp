#include "activations/list.h"

#include "all_activations.h"  // CMake lists the folder

namespace lull::generators {
namespace {

std::vector<Activation> plain_activations() {
  return {
      define("identity", identity),
      define("sigmoid", sigmoid),
      define("swish", swish, {"beta"}),
      define("hesitation", hesitation, {"alpha", "beta"}),
      define("phased_hesitation", phased_hesitation, {"alpha", "beta", "phase"}),
      define("random_sleep", random_sleep, {"alpha", "beta", "phase"}),
      define("snake", snake, {"a", "b"}),
  };
}

}  // namespace

const std::vector<Activation>& activations() {
  static const std::vector<Activation> all = [] {
    const std::vector<Activation> plain = plain_activations();
    std::vector<Activation> list = plain;
    for (const Activation& first : std::span(plain).subspan(1)) {
      for (const Activation& second : std::span(plain).subspan(1)) {
        if (first.signature.parameters + second.signature.parameters <= detail::kMaxParameters)
          list.push_back(chain(first, second));
      }
    }
    return list;
  }();
  return all;
}

const Activation& activation_named(std::string_view name) {
  const auto found = std::ranges::find(activations(), name, &Activation::name);
  if (found == activations().end())
    throw std::invalid_argument("no activation is named " + std::string(name));
  return *found;
}

}  // namespace lull::generators
