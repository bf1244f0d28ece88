// An operation becomes four operators: `name`; `name_training`, which also returns what is saved;
// `name_backward`; and `name_plain_backward`, which Python defines, and which can be
// differentiated.
#pragma once

#include "call.h"

namespace lull::pytorch {

struct Operation {
  const char* name;
  std::vector<std::string> operands, options;  // as in a schema, such as "Tensor? bias"

  /// Gives the `results`, y first, and then what backward needs if the call saves.
  Tensors (*forward)(Call& call);
  void (*backward)(Call& call);

  int results = 1;
  int weights = 0;  // of a product, whose operands are x, the weights and then the biases
  bool is_f32_under_gpu_autocast = false;

  [[nodiscard]] Signature signature() const {
    return {static_cast<int>(operands.size()), static_cast<int>(options.size())};
  }
};

std::vector<Operation> elementwise_operations();
std::vector<Operation> product_operations();
std::vector<Operation> norm_operations();

}  // namespace lull::pytorch
