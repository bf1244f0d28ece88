#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "operation.h"

namespace lull::pytorch {

/// The autograd kernel of an operation's first operator.
void run_with_autograd(const Operation& operation, const c10::OperatorHandle& op,
                       c10::DispatchKeySet keys, torch::jit::Stack& stack);

}  // namespace lull::pytorch
