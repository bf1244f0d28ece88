// All of Halide's runtime that the kernels call. `lull generate` renames their references from
// halide_* to lull_halide_*, so an application's own Halide runtime never meets this one.
#include "context_state.h"

namespace lull::detail {
namespace {

/// A kernel's user context points at its Arguments, and inside a task at just the first field.
Worker& worker_of(void* user_context) { return **static_cast<Worker**>(user_context); }

using Task = int (*)(void* user_context, int index, std::uint8_t* closure);

struct Loop {
  Task task;
  int first;
  std::uint8_t* closure;
};

}  // namespace

extern "C" {

int lull_halide_do_par_for(void* user_context, Task task, int first, int count,
                           std::uint8_t* closure) {
  const Loop loop{task, first, closure};
  const auto step = [](const void* data, Worker& worker, std::int64_t index) {
    const auto& [body, start, captures] = *static_cast<const Loop*>(data);
    Worker* as_user_context = &worker;
    const bool was_in_loop = std::exchange(worker.is_in_loop, true);
    const int result =
        body(static_cast<void*>(&as_user_context), start + static_cast<int>(index), captures);
    worker.is_in_loop = was_in_loop;
    return result;
  };
  // Halide's autoschedulers nest parallel loops. The inner ones run in turn.
  Worker& worker = worker_of(user_context);
  const int jobs =
      worker.is_in_loop ? 1 : (*static_cast<Arguments*>(user_context))[Integer::threads];
  return run_tasks({step, &loop, count}, jobs, &worker);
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
