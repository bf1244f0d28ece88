#include "contexts.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <lull/cuda.h>

#include <map>

namespace lull::pytorch {
namespace {

void on_torch_threads(int jobs, Job job) {
  at::parallel_for(0, jobs, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) job(static_cast<int>(index));
  });
}

Context& cpu_context() {
  thread_local int threads = 1;
  thread_local Context context;
  if (const int now = at::get_num_threads(); now != threads) {
    context = Context({now, on_torch_threads});
    threads = now;
  }
  return context;
}

Context& gpu_context(c10::Device device, bool draws) {
  const c10::Stream stream = c10::impl::VirtualGuardImpl(device.type()).getStream(device);
  TORCH_CHECK(!draws || !stream.is_capturing(),
              "lull: random sleep cannot be captured in a CUDA graph, which would replay one seed");
  const bool allows_tf32 =
      at::globalContext().float32Precision(at::Float32Backend::CUDA, at::Float32Op::MATMUL) ==
      at::Float32Precision::TF32;

  using Key = std::tuple<c10::DeviceIndex, c10::StreamId, bool>;
  thread_local std::map<Key, Context> contexts;
  const Key key{device.index(), stream.id(), allows_tf32};
  if (!contexts.contains(key)) {
    contexts.emplace(
        key, cuda_context({static_cast<CUstream_st*>(stream.native_handle()), allows_tf32}));
  }
  return contexts.at(key);
}

}  // namespace

Context& context_for(c10::Device device, bool draws) {
  return device.is_cpu() ? cpu_context() : gpu_context(device, draws);
}

}  // namespace lull::pytorch
