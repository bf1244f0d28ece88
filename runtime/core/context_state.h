#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "abi/names.h"
#include "abi/registry.h"
#include "core/jobs.h"
#include "core/machine.h"
#include "lull/context.h"

namespace lull::detail {

class Device;
class Recorder;

/// Of the names of the built targets. A process may hold several libraries, each with its own.
std::uint32_t targets_hash();

/// What is behind a Context: it finds kernels, and runs them on its threads or its device.
class ContextState {
 public:
  explicit ContextState(Threads threads);
  ContextState(const ContextState&) = delete;
  ContextState& operator=(const ContextState&) = delete;
  ~ContextState();

  /// The best kernel for `key`. A call finds all of its kernels before it writes anything.
  template <class Key>
  [[nodiscard]] const Kernel& find(KernelTable table, const Key& key) const {
    const Kernel* kernel = substitute || observer ? nullptr : search(table, key.name().id());
    return kernel != nullptr ? *kernel : find_or_fail(table, key.name());
  }

  /// For a kernel that a call can do without.
  [[nodiscard]] const Kernel* find_if_usable(KernelTable table, const KernelName& name) const;

  /// Runs a kernel with `worker`'s scratch. Only the calling thread's worker starts more threads.
  template <class Arguments>
  void run(Worker& worker, const Kernel& kernel, Arguments&& arguments, int threads = 1) {
    arguments.caller = {&worker, &worker == &caller ? threads : 1};
    if (intercept) return intercept(kernel, std::as_bytes(std::span(&arguments, 1)));
    if (const int result = kernel.function(&arguments.caller); result != 0) raise(result, worker);
  }

  /// Calls work(worker, claims) on each of up to `threads` threads, which share `count` jobs.
  template <class Work>
  void share(std::int64_t count, int threads, const Work& work) {
    const auto call = [](const void* closure, Worker& worker, Claims& claims) {
      (*static_cast<const Work*>(closure))(worker, claims);
      return 0;
    };
    if (const int result = run_jobs({count, call, &work}, threads, caller); result != 0)
      raise(result, caller);
  }

  /// On the device, if there is one.
  Scratch& scratch_of(Worker& worker) const;

  /// Valid until the call returns.
  Matrix take_scratch(std::int64_t rows, std::int64_t width, DType dtype = DType::f32) {
    return Matrix::dense(scratch_of(caller).take(rows * width * size_of(dtype)), rows, width,
                         dtype);
  }

  Worker caller;                // the calling thread's, outside any parallel part
  std::vector<Worker> workers;  // of the application's threads
  int largest_team = 0;         // how many of them have been used
  std::function<void(int jobs, Job job)> parallel_for;
  Machine machine;
  std::unique_ptr<Device> device;          // null on the CPU
  std::uint32_t library = targets_hash();  // the one that made this context
  std::uint32_t usable_targets = 0;        // a bit for each of built_targets()
  std::function<void(const KernelChoice&)> observer;
  std::shared_ptr<Recorder> recorder;
  std::atomic_flag is_busy;  // on RISC-V, an atomic bool would need libatomic

  /// The tuner supplies kernels through this in place of the registry.
  std::function<const Kernel*(const KernelName&)> substitute;

  /// And this runs in each kernel's place, when it only wants to know what a call would do.
  std::function<void(const Kernel&, std::span<const std::byte> arguments)> intercept;

 private:
  [[nodiscard]] const Kernel* search(KernelTable table, std::uint64_t id) const;
  [[nodiscard]] const Kernel& find_or_fail(KernelTable table, const KernelName& name) const;

  /// Throws what a kernel's or a thread's result stands for.
  [[noreturn]] static void raise(int result, const Worker& worker);
};

}  // namespace lull::detail
