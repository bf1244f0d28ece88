#include <algorithm>

#include "context_state.h"
#include "matrix.h"

namespace lull::detail {
namespace {

struct Jobs {
  const Tasks& tasks;
  int count;
  Worker* workers;

  /// Each job takes one run of consecutive tasks, so a repeated call finds its data in its own
  /// cache.
  void run(int job) const noexcept {
    Worker& worker = workers[job];
    const auto boundary = [&](std::int64_t at) { return start_of_part(tasks.count, at, count); };
    int result = 0;
    try {
      const std::int64_t end = count == 1 ? tasks.count : boundary(job + 1);
      for (std::int64_t index = job == 0 ? 0 : boundary(job); index < end && result == 0; ++index)
        result = tasks.function(tasks.closure, worker, index);
    } catch (...) {
      worker.failure = std::current_exception();
      result = kThrew;
    }
    worker.result = result;
  }
};

}  // namespace

int run_tasks(const Tasks& tasks, int jobs, Worker* workers) noexcept {
  Jobs all{tasks, static_cast<int>(std::clamp<std::int64_t>(tasks.count, 1, jobs)), workers};
  if (all.count == 1) {
    all.run(0);
    return workers->result;
  }

  for (int job = 0; job < all.count; ++job) workers[job].result = kThreadsFailed;
  try {
    const auto run = [](void* data, int job) { static_cast<Jobs*>(data)->run(job); };
    workers->context->threads.parallel_for(all.count, {run, &all});
  } catch (...) {
    return kThreadsFailed;
  }
  for (int job = 0; job < all.count; ++job) {
    if (workers[job].result != 0) return workers[job].result;
  }
  return 0;
}

}  // namespace lull::detail
