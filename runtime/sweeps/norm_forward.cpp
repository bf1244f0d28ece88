// for each chunk, on the plan's threads
//   moments → statistics → activation
#include "sweeps/norm_stages.h"

namespace lull::detail {

using Run = NormChunk::Run;

ForwardStages::ForwardStages(ContextState& context, const NormForwardCall& call,
                             const NormChoice& choice)
    : NormStages(context, call, choice),
      call_(call),
      moments_(call.measures ? find(NormSweep::moments, call.view.form) : SweepKernel{}),
      statistics_(find(NormStep::statistics)) {
  find_activation(Pass::forward);
}

void ForwardStages::run(const NormPlan& plan) const {
  if (call_.y.size() == 0 && call_.center == nullptr && call_.scale == nullptr) return;
  for_each_chunk(plan, [&](NormChunk& chunk) { run(chunk); });
}

ForwardStages::Statistics ForwardStages::measure(NormChunk& chunk,
                                                 const Elements& exponentials) const {
  const Chunk channels{0, 1, 0, call_.view.groups};
  const Cells running_mean{call_.running_mean, channels}, running_var{call_.running_var, channels};
  StatisticsArguments step{.eps = call_.eps,
                           .momentum = call_.momentum};  // with no terms, sums are 0
  if (!call_.measures) {  // running statistics are the moments of one term
    step.moments = {.pivot = chunk.partials(running_mean, nullptr),
                    .sum_of_squares = chunk.partials(running_var, nullptr)};
  } else if (call_.y.size() > 0) {
    const Cells pivot = chunk.take_sums(moments_), sum = chunk.take_sums(moments_),
                squares = chunk.take_sums(moments_);
    chunk.sweep(moments_, [&](const Run& run) {
      return MomentsArguments{.x = run.elements(call_.x),
                              .terms = moments_.summation.terms,
                              .exponentials = run.elements(exponentials),
                              .moments = {run.sums(pivot), run.sums(sum), run.sums(squares)}};
    });
    step.moments = {chunk.partials(pivot, &moments_), chunk.partials(sum, &moments_),
                    chunk.partials(squares, &moments_)};
    step.grouping = chunk.grouping(&moments_);
    step.running_mean = step.new_running_mean = chunk.groups(running_mean);
    step.running_var = step.new_running_var = chunk.groups(running_var);
  }

  const Statistics found{chunk.statistics(call_.center), chunk.statistics(call_.scale),
                         chunk.statistics()};
  step.center = chunk.groups(found.center);
  step.scale = chunk.groups(found.scale);
  step.offset = chunk.groups(found.offset);
  chunk.finish(*statistics_, step);
  return found;
}

void ForwardStages::run(NormChunk& chunk) const {
  // They are taken from the block's maximum, which is the row's only if it has no other block.
  const bool is_one_block = call_.measures && call_.view.width <= moments_.span();
  const Elements exponentials = is_one_block ? chunk.take_exponentials() : Elements();
  const Statistics found = measure(chunk, exponentials);
  if (call_.y.size() == 0) return;

  const Cells center = chunk.spread(found.center), scale = chunk.spread(found.scale),
              offset = chunk.spread(found.offset);
  chunk.sweep(activation_, [&](const Run& run) {
    NormForwardArguments arguments{.normalization = run.normalization(center, scale),
                                   .offset = run.members(offset),
                                   .exponentials = run.elements(exponentials),
                                   .y = run.elements(call_.y)};
    run.describe(arguments.epilogue);
    return arguments;
  });
}

}  // namespace lull::detail
