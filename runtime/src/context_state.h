#pragma once

#include <atomic>
#include <exception>
#include <new>

#include "device.h"
#include "failure.h"
#include "kernel_arguments.h"
#include "lull/context.h"
#include "registry.h"
#include "scratch.h"

namespace lull::detail {

/// What one job of a call owns. Jobs never share memory, so the hooks need no lock.
class alignas(64) Worker {
 public:
  Scratch scratch;
  ContextState* context = nullptr;
  int result = 0;
};

// What a kernel returns when a hook fails. The first is Halide's own code.
constexpr int kOutOfMemory = -11;
constexpr int kThreadsFailed = -100;
constexpr int kDeviceFailed = -101;

class ContextState {
 public:
  explicit ContextState(Threads application_threads);

  /// The best kernel for `key`. A call finds all of its kernels before it writes anything.
  template <Op op>
  const Kernel& find(KernelKey key) {
    key.op = op;
    return find(kernels_of<op>(), key);
  }

  /// Runs on one thread for each `grain` of `work`, as far as there are threads.
  void run(const Kernel& kernel, Arguments& arguments, double work, double grain);

  /// Valid until the call returns.
  void* take_scratch(std::int64_t count, DType dtype = DType::f32) {
    return (device ? device->scratch() : workers[0].scratch).take(count * size_of(dtype));
  }

  std::unique_ptr<Device> device;  // null on the CPU
  std::exception_ptr device_failure;
  Threads threads;
  std::vector<Worker> workers;
  std::uint32_t usable_targets = 0;  // a bit for each of kTargets
  std::function<void(const KernelChoice&)> observer;
  std::atomic<bool> is_busy = false;

  /// Halide's extents are 32-bit, so longer dimensions run in pieces. Tests lower this.
  std::int64_t piece_limit = std::int64_t{1} << 30U;

  /// The tuner supplies kernels through this in place of the registry.
  std::function<const Kernel*(const KernelKey&)> substitute;

 private:
  const Kernel& find(Table<Kernel> table, KernelKey key) const;
  [[nodiscard]] const Kernel* search(Table<Kernel> table, const KernelKey& key) const;
};

/// The Status for the exception being handled.
Status current_failure(const char* function) noexcept;

/// The frame of every entry point: one call at a time, and no exception gets out.
template <class Body>
Status guarded(const char* function, Context& context, const Body& body) noexcept {
  try {
    ContextState* state = context.state();
    require(state != nullptr, "context: it was moved from");
    require(!state->is_busy.exchange(true, std::memory_order_acquire),
            "context: another call is using it; give each thread its own");
    const auto finish = [](ContextState* done) {
      if (done->device) done->device->leave();
      done->workers[0].scratch.give_back_all();
      done->is_busy.store(false, std::memory_order_release);
    };
    const std::unique_ptr<ContextState, decltype(finish)> frame(state);
    if (state->device) state->device->enter();
    body(*state);
    return {};
  } catch (...) {
    return current_failure(function);
  }
}

}  // namespace lull::detail
