#pragma once

#include "activations/activation.h"
#include "math/logistic.h"

namespace lull::generators {

inline Activated sigmoid(const Expr& x) {
  const Logistic s(x);
  return {.value = s.value(),
          .slope = s.slope(),
          .short_value = Logistic(x, Accuracy::sixteen_bits).value()};
}

}  // namespace lull::generators
