#pragma once

#include "api/backend.h"
#include "api/guarded.h"
#include "api/recorder.h"
#include "checks/parameters.h"
#include "lull/elementwise.h"

namespace lull::detail {

/// The parameters of activate or gate, which may have a value for each element.
inline CheckedParameters check_parameters(Checker& checker, const ActivationView& act,
                                          const Tensor& x, Layout layout) {
  return {checker, act, x.shape(), channels_of(x.shape(), layout), /*per_element=*/true};
}

inline void run_and_record(ContextState& context, const Checker& checker, const Tensor& x,
                           const ElementwiseCall& call) {
  plan(context, call).run();
  if (!context.recorder) return;
  const Pass pass = call.dy.is_present ? Pass::backward : Pass::forward;
  context.recorder->add(context, checker,
                        CallRecord::elementwise(call.op, pass, x, call.parameters),
                        call.parameters);
}

}  // namespace lull::detail
