// All of Halide's runtime that the kernels call. `lull generate` renames their references from
// halide_* to lull_halide_*, so an application's own Halide runtime never meets this one.
#include <new>

#include "core/jobs.h"

namespace lull::detail {
namespace {

/// A kernel's user context is its Caller.
Worker& worker_of(void* user_context) { return *static_cast<Caller*>(user_context)->worker; }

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
  const auto work = [](const void* data, Worker& worker, Claims& claims) {
    const auto& [body, start, captures] = *static_cast<const Loop*>(data);
    Caller inner{&worker, /*threads=*/1};  // Halide's autoschedulers nest parallel loops
    int result = 0;
    for (std::int64_t job = 0; result == 0 && claims.next(job);)
      result = body(&inner, start + static_cast<int>(job), captures);
    return result;
  };
  return run_jobs({std::max(count, 0), work, &loop}, static_cast<Caller*>(user_context)->threads,
                  worker_of(user_context));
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
