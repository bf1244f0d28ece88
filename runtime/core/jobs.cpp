#include "core/jobs.h"

#include "core/context_state.h"

namespace lull::detail {
namespace {

int work_on(const Jobs& jobs, Worker& worker, Claims claims) noexcept {
  try {
    return jobs.work(jobs.closure, worker, claims);
  } catch (...) {
    worker.failure = std::current_exception();
    return kThrew;
  }
}

struct Team {
  const Jobs& jobs;
  std::span<Worker> workers;

  [[nodiscard]] std::int64_t start_of_share(std::int64_t member) const {
    return start_of_part(jobs.count, member, std::ssize(workers));
  }

  void run(int member) const {
    workers[member].result = work_on(
        jobs, workers[member], {workers, static_cast<std::size_t>(member), start_of_share(member)});
  }
};

/// Any thread may get any job the next time, and a repeated call must not allocate.
int even_out_scratch(std::span<Worker> workers) {
  const auto bytes = [](const Worker& worker) { return worker.scratch.bytes(); };
  if (std::ranges::all_of(workers,
                          [&](const Worker& one) { return bytes(one) == bytes(workers[0]); }))
    return 0;
  try {
    for (const Worker& other : workers) workers[0].scratch.grow_like(other.scratch);
    for (Worker& other : workers) other.scratch.grow_like(workers[0].scratch);
    return 0;
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

}  // namespace

bool Claims::claim_more() {
  // An atomic operation waits for the thread's stores, so it claims a fraction of what is left.
  constexpr std::int64_t kFraction = 8;
  constexpr auto kRelaxed = std::memory_order_relaxed;
  for (; shares_emptied_ < team_.size(); ++shares_emptied_) {
    Worker& owner = team_[(own_ + shares_emptied_) % team_.size()];
    const std::int64_t wanted = ceil_div(owner.unclaimed.load(kRelaxed), kFraction);
    if (wanted <= 0) continue;
    const std::int64_t count = std::min(wanted, owner.unclaimed.fetch_sub(wanted, kRelaxed));
    if (count <= 0) continue;
    held_ = {shares_emptied_ == 0 ? std::exchange(front_, front_ + count)
                                  : owner.end.fetch_sub(count, kRelaxed) - count,
             count};
    return true;
  }
  return false;
}

int run_jobs(const Jobs& jobs, int threads, Worker& caller) noexcept {
  const auto size = static_cast<int>(std::min<std::int64_t>(jobs.count, threads));
  if (size <= 1) return work_on(jobs, caller, Claims(jobs.count));

  Team team{jobs, std::span(caller.context->workers).first(size)};
  for (int member = 0; Worker& worker : team.workers) {
    const std::int64_t first = team.start_of_share(member), end = team.start_of_share(++member);
    worker.unclaimed.store(end - first, std::memory_order_relaxed);
    worker.end.store(end, std::memory_order_relaxed);
    worker.result = kThreadsFailed;
  }
  try {
    const auto run = [](void* data, int member) { static_cast<Team*>(data)->run(member); };
    caller.context->parallel_for(size, {run, &team});
  } catch (...) {
    return kThreadsFailed;
  }
  for (const Worker& worker : team.workers) {
    if (worker.result == kThrew) caller.failure = worker.failure;
    if (worker.result != 0) return worker.result;
  }
  ContextState& context = *caller.context;
  context.largest_team = std::max(context.largest_team, size);
  return even_out_scratch(std::span(context.workers).first(context.largest_team));
}

}  // namespace lull::detail
