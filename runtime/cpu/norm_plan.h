#pragma once

#include "core/machine.h"
#include "sweeps/norm_plan.h"

namespace lull::detail::cpu {

/// In bytes. Each chunk has a cost of its own, so a small second-level cache gets help from the
/// third. On a Zen 3, chunks cut for its 512 KiB alone are 5% slower.
inline std::int64_t cache_for_chunks(const Machine& machine) {
  constexpr std::int64_t kEnough = 1 << 20;
  return std::max(machine.l2_bytes, std::min(machine.l3_bytes / 8, kEnough));
}

/// Cuts a norm into chunks that stay in the cache from one stage to the next, with the
/// output and the gradients beside them. No plan changes a result.
inline NormPlan plan_norm(const NormView& view, Pass pass, const Machine& machine,
                          const PlanKnobs& knobs) {
  constexpr auto kFloat = static_cast<std::int64_t>(sizeof(float));
  const std::int64_t cache = cache_for_chunks(machine) / kFloat;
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
  // Backward has twice the tensors, and prefetching them all would push the chunk out.
  plan.prefetched_elements = (pass == Pass::forward ? cache : machine.l2_bytes / kFloat) / 4;
  return plan;
}

}  // namespace lull::detail::cpu
