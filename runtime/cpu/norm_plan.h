#pragma once

#include "core/machine.h"
#include "sweeps/norm_plan.h"

namespace lull::detail::cpu {

/// Cuts a norm into chunks that stay in the second-level cache from one stage to the next, with the
/// output and the gradients beside them. No plan changes a result.
inline NormPlan plan_norm(const NormView& view, Pass pass, const Machine& machine,
                          const PlanKnobs& knobs) {
  const std::int64_t cache = machine.l2_bytes / static_cast<std::int64_t>(sizeof(float));
  // Backward, the rows of one partial sum have to lie in one chunk. Forward, a chunk computes what
  // depends on the column once, so it takes several rows if they are short.
  constexpr std::int64_t kRows = 16;
  const std::int64_t row_unit = pass != Pass::forward               ? kCpuSummation.terms
                                : view.terms() * kRows <= cache / 2 ? kRows
                                                                    : 1;

  const int threads = machine.threads_for(static_cast<double>(view.size()), kNormGrain);
  NormPlan plan{{view, cache / knobs.l2_divisor, row_unit, threads, machine.max_extent}, threads};
  const std::int64_t jobs = plan.chunks.count();
  const bool keeps_threads_busy = 5 * jobs >= 4 * ceil_div(jobs, threads) * threads;
  if (!keeps_threads_busy) plan = NormPlan::whole(view, row_unit, machine.max_extent);
  plan.kept_elements = cache / 2;
  plan.prefetched_elements = cache / 4;
  return plan;
}

}  // namespace lull::detail::cpu
