#include "support/gpu.h"

#include "cuda/driver.h"

namespace lull::harness::gpu {
namespace {

using detail::CudaDriver;

template <class... Argument>
void call(const char* function, Argument... arguments) {
  CudaDriver::Function<Argument...>(CudaDriver::get().library, function)(arguments...);
}

/// The first argument of `create` receives the handle.
template <class... Argument>
std::shared_ptr<void> make(const char* create, const char* destroy, Argument... arguments) {
  stream();
  void* handle = nullptr;
  call(create, &handle, arguments...);
  return {handle, CudaDriver::Function<void*>(CudaDriver::get().library, destroy).unchecked};
}

}  // namespace

std::optional<std::string> absence() {
  try {
    stream();
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

CUstream_st* stream() {
  static void* const primary = [] {
    void* context = nullptr;
    call("cuDevicePrimaryCtxRetain", &context, 0);
    return context;
  }();
  call("cuCtxSetCurrent", primary);
  static CUstream_st* const created = [] {
    CUstream_st* handle = nullptr;
    call("cuStreamCreate", &handle,
         1U);  // non-blocking, so that work sent to the wrong stream races
    return handle;
  }();
  return created;
}

std::string name() {
  std::array<char, 256> text{};
  call("cuDeviceGetName", text.data(), static_cast<int>(text.size()), 0);
  return text.data();
}

std::shared_ptr<void> allocate(std::size_t bytes) {
  return make("cuMemAlloc_v2", "cuMemFree_v2", std::max<std::size_t>(bytes, 1));
}

std::shared_ptr<void> allocate_managed(std::size_t bytes) {
  return make("cuMemAllocManaged", "cuMemFree_v2", std::max<std::size_t>(bytes, 1), 1U);
}

void copy(void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) call("cuMemcpyAsync", to, from, bytes, stream());
}

void wait() { call("cuStreamSynchronize", stream()); }

void wait_for_device() { call("cuCtxSynchronize"); }

Graph::Graph(const std::function<void()>& work) {
  call("cuStreamBeginCapture_v2", stream(), 0);  // in the strictest mode
  work();
  void* graph = nullptr;
  call("cuStreamEndCapture", stream(), &graph);
  executable_ = make("cuGraphInstantiateWithFlags", "cuGraphExecDestroy", graph, std::uint64_t{0});
  call("cuGraphDestroy", graph);
}

double Graph::time(std::int64_t count) const {
  const auto start = make("cuEventCreate", "cuEventDestroy_v2", 0U);
  const auto stop = make("cuEventCreate", "cuEventDestroy_v2", 0U);
  CUstream_st* const queue = stream();
  call("cuGraphLaunch", executable_.get(), queue);  // keeps the GPU busy while the rest is queued
  call("cuEventRecord", start.get(), queue);
  for (std::int64_t i = 0; i < count; ++i) call("cuGraphLaunch", executable_.get(), queue);
  call("cuEventRecord", stop.get(), queue);
  wait();
  float milliseconds = 0;
  call("cuEventElapsedTime", &milliseconds, start.get(), stop.get());
  return milliseconds / 1e3;
}

std::function<double(std::int64_t)> timer(const std::vector<std::function<void()>>& bodies) {
  constexpr double kGraphSeconds = 200e-6;  // so that the gap between graphs does not count
  const auto capture = [&](std::int64_t rounds) {
    return Graph([&] {
      for (std::int64_t i = 0; i < rounds * std::ssize(bodies); ++i) bodies[i % bodies.size()]();
    });
  };
  for (const auto& body : bodies) body();
  const auto rounds = static_cast<std::int64_t>(1 + kGraphSeconds / capture(1).time(1));
  return [graph = capture(rounds), size = rounds * std::ssize(bodies)](std::int64_t calls) {
    const std::int64_t replays = (calls + size - 1) / size;
    return graph.time(replays) * static_cast<double>(calls) / static_cast<double>(replays * size);
  };
}

}  // namespace lull::harness::gpu
