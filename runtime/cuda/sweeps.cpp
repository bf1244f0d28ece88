#include "cuda/sweeps.h"

namespace lull::detail::cuda {
namespace {

/// Longer sums take another pass, so that many threads share them.
constexpr FoldPlan kFoldPlan{.most_terms = 2048, .takes_dense_axis_first = true};

/// Sums get shorter where that helps to fill the GPU.
Summation summation_for(const Matrix& x, int least_terms) {
  constexpr std::int64_t kThreadsToFill = 1 << 16;
  Summation chosen = gpu_summation(x.dtype);
  while (chosen.terms > least_terms &&
         x.size() / wide_lanes(x.dtype) / chosen.terms < kThreadsToFill)
    chosen.terms /= 2;
  return chosen;
}

/// Whether a thread can load kWideBytes of those that change from one element to the next.
bool are_aligned(const Parameters& parameters) {
  return std::ranges::all_of(parameters.entries(), [](const Parameters::Entry& entry) {
    return entry.broadcast.count == 1 || entry.broadcast.inner > 1 || is_aligned(entry.values);
  });
}

template <class Call>
NormChoice choose(const Call& call, const Machine& machine) {
  const NormView& view = call.view;
  bool is_wide = view.width % wide_lanes(call.x.dtype) == 0 && are_aligned(*call.parameters) &&
                 std::ranges::all_of(call.tensors(), &Matrix::stays_aligned);
  if (view.channel_form() == Form::columns)
    is_wide &= is_aligned(call.weight) && is_aligned(call.bias);
  // Chunks would cut longer rows between groups, which is anywhere in a vector.
  if (view.form == Form::columns)
    is_wide &=
        view.width <= machine.max_extent / 2 && is_aligned(call.center) && is_aligned(call.scale);
  return {is_wide ? SweepClass::aligned : SweepClass::general, summation_for(call.x, kPivotShare),
          kFoldPlan};
}

template <class Stages, class Call>
void run_stages(ContextState& context, const Call& call) {
  const NormChoice choice = choose(call, context.machine);
  Stages(context, call, choice)
      .run(NormPlan::whole(call.view, choice.summation.terms, context.machine.max_extent));
}

}  // namespace

ElementwisePlan plan_elementwise(const ElementwiseCall& call, const Machine& machine) {
  const ElementwiseView view(call);
  const bool is_wide =
      view.width % wide_lanes(call.x[0].dtype) == 0 && are_aligned(call.parameters) &&
      call.all_tensors([](const Matrix& tensor) { return tensor.stays_aligned(); });
  Summation summation = summation_for(call.x[0], /*least_terms=*/2);
  if (view.form == Form::rows && view.width <= machine.max_extent) {
    // Equal blocks keep all threads busy.
    const std::int64_t steps = ceil_div(view.width, summation.lanes);
    summation.terms = static_cast<int>(ceil_div(steps, ceil_div(steps, summation.terms)));
  }
  return {view, is_wide ? SweepClass::aligned : SweepClass::general, summation, kFoldPlan};
}

void run(ContextState& context, const NormForwardCall& call) {
  run_stages<ForwardStages>(context, call);
}
void run(ContextState& context, const NormBackwardCall& call) {
  run_stages<BackwardStages>(context, call);
}

}  // namespace lull::detail::cuda
