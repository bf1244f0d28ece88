// What GPU kernels call in place of Halide's device runtime.
#include <mutex>

#include "core/context_state.h"
#include "core/device.h"

namespace lull::detail {
namespace {

/// No exception may cross a pipeline, so it waits in the worker until the kernel has returned.
template <class Body>
int on_device(void* user_context, const Body& body) noexcept {
  Worker& worker = *static_cast<Caller*>(user_context)->worker;
  try {
    body(*worker.context->device);
    return 0;
  } catch (...) {
    worker.failure = std::current_exception();
    return kThrew;
  }
}

}  // namespace

extern "C" {

int lull_halide_gpu_initialize_kernels(void* user_context, void** module, const char* source,
                                       int size) {
  return on_device(user_context, [&](Device& device) {
    static std::mutex loading;
    const std::atomic_ref shared(*module);
    if (shared.load() != nullptr) return;
    const std::scoped_lock lock(loading);
    if (shared.load() == nullptr)
      shared.store(device.load({source, static_cast<std::size_t>(size)}));
  });
}

void lull_halide_gpu_finalize_kernels(void* /*user_context*/, void* /*module*/) {}

int lull_halide_gpu_run(void* user_context, void* module, const char* entry, unsigned blocks_x,
                        unsigned blocks_y, unsigned blocks_z, unsigned threads_x,
                        unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                        const std::size_t* sizes, void** arguments, const std::int8_t* is_buffer) {
  // A buffer comes as its Buffer, whose first field is the address that the kernel wants.
  std::size_t count = 0;
  while (sizes[count] != 0) ++count;
  return on_device(user_context, [&](Device& device) {
    device.launch({module,
                   entry,
                   {blocks_x, blocks_y, blocks_z},
                   {threads_x, threads_y, threads_z},
                   shared_bytes,
                   {arguments, count},
                   sizes,
                   is_buffer});
  });
}

}  // extern "C"
}  // namespace lull::detail
