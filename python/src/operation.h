// An operation becomes three operators: `name`, `name_training`, which also returns what is saved,
// and `name_backward`.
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
  int autocast_operands = 0;  // the first ones

  [[nodiscard]] Signature signature() const {
    return {static_cast<int>(operands.size()), static_cast<int>(options.size())};
  }
};

std::vector<Operation> elementwise_operations();
std::vector<Operation> product_operations();
std::vector<Operation> norm_operations();

}  // namespace lull::pytorch
