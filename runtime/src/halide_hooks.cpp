// All of Halide's runtime that the kernels call. `lull generate` renames their references from
// halide_* to lull_halide_*, so an application's own Halide runtime never meets this one.
#include <algorithm>

#include "context_state.h"

namespace lull::detail {
namespace {

/// A kernel's user context points at its Arguments, and inside a task at just the first field.
Worker& worker_of(void* user_context) { return **static_cast<Worker**>(user_context); }

using Task = int (*)(void* user_context, int index, std::uint8_t* closure);

/// Each job takes one run of consecutive tasks, so a repeated call finds its data in its own cache.
struct Loop {
  Task task;
  int first, count, jobs;
  std::uint8_t* closure;
  Worker* workers;

  void run(int job) const {
    Worker* worker = workers + job;
    const auto boundary = [&](std::int64_t at) {
      return first + static_cast<int>(count * at / jobs);
    };
    int result = 0;
    for (int index = boundary(job), end = boundary(job + 1); index < end && result == 0; ++index) {
      result = task(static_cast<void*>(&worker), index, closure);
    }
    worker->result = result;
  }
};

}  // namespace

extern "C" {

int lull_halide_do_par_for(void* user_context, Task task, int first, int count,
                           std::uint8_t* closure) {
  Arguments& arguments = *static_cast<Arguments*>(user_context);  // parallel loops never nest
  Worker* workers = arguments.worker;
  Loop loop{task, first, count, std::min(arguments[Integer::threads], count), closure, workers};
  if (loop.jobs <= 1) {
    loop.jobs = 1;
    loop.run(0);
    return workers->result;
  }

  for (int job = 0; job < loop.jobs; ++job) workers[job].result = kThreadsFailed;
  try {
    const auto run = [](void* data, int job) { static_cast<Loop*>(data)->run(job); };
    workers->context->threads.parallel_for(loop.jobs, {run, &loop});
  } catch (...) {
    return kThreadsFailed;
  }
  for (int job = 0; job < loop.jobs; ++job) {
    if (workers[job].result != 0) return workers[job].result;
  }
  return 0;
}

void* lull_halide_malloc(void* user_context, std::size_t bytes) {
  try {
    return worker_of(user_context).scratch.take(bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void lull_halide_free(void* user_context, void* data) {
  worker_of(user_context).scratch.give_back(data);
}

int lull_halide_error_out_of_memory(void* /*user_context*/) { return kOutOfMemory; }

int lull_halide_error_buffer_allocation_too_large(void* /*user_context*/, const char* /*name*/,
                                                  std::uint64_t /*bytes*/,
                                                  std::uint64_t /*limit*/) {
  return kOutOfMemory;
}

}  // extern "C"
}  // namespace lull::detail
