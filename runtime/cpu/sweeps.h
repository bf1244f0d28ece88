// How a CPU runs the operations that are made of sweeps.
#pragma once

#include "cpu/norm_plan.h"
#include "sweeps/elementwise.h"
#include "sweeps/norm_stages.h"

namespace lull::detail::cpu {

constexpr FoldPlan kFoldPlan{.most_terms = INT64_MAX, .takes_dense_axis_first = false};
constexpr NormChoice kNormChoice{SweepClass::general, kCpuSummation, kFoldPlan};

inline ElementwisePlan plan_elementwise(const ElementwiseCall& call) {
  const ElementwiseView view(call);
  const bool streams =
      view.form == Form::columns && !is_linear(call.op) && call.x[0].size() >= kStreamingElements;
  return {view, streams ? SweepClass::streaming : SweepClass::general, kCpuSummation, kFoldPlan};
}

inline void run(ContextState& context, const NormForwardCall& call) {
  const ForwardStages stages(context, call, kNormChoice);
  stages.run(plan_norm(call.view, Pass::forward, context.machine, stages.knobs()));
}

inline void run(ContextState& context, const NormBackwardCall& call) {
  BackwardStages stages(context, call, kNormChoice);
  stages.run(plan_norm(call.view, Pass::backward, context.machine, stages.knobs()));
}

}  // namespace lull::detail::cpu
