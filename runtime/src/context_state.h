#pragma once

#include <atomic>
#include <exception>
#include <new>

#include "device.h"
#include "failure.h"
#include "kernel_arguments.h"
#include "lull/context.h"
#include "recorder.h"
#include "registry.h"
#include "scratch.h"

namespace lull::detail {

/// What one job of a call owns. Jobs never share memory, so the hooks need no lock.
class alignas(64) Worker {
 public:
  Scratch scratch;
  ContextState* context = nullptr;
  int result = 0;
  bool is_in_loop = false;     // a parallel one of a kernel
  std::exception_ptr failure;  // with kThrew
};

// What a kernel returns when a hook fails. The first is Halide's own code.
constexpr int kOutOfMemory = -11;
constexpr int kThreadsFailed = -100;
constexpr int kThrew = -101;

/// `count` calls of a function that returns 0 or an error code.
struct Tasks {
  int (*function)(const void* closure, Worker& worker, std::int64_t index);
  const void* closure;
  std::int64_t count;
};

/// Deals the tasks out to `jobs` workers, on the context's threads. Returns the first error.
int run_tasks(const Tasks& tasks, int jobs, Worker* workers) noexcept;

/// Of the names in kTargets. A process may hold several libraries, each with targets of its own.
std::size_t targets_hash();

class ContextState {
 public:
  explicit ContextState(Threads application_threads);

  /// The best kernel for `key`. A call finds all of its kernels before it writes anything.
  template <Op op>
  const Kernel& find(KernelKey key) {
    key.op = op;
    return find(kernels_of<op>(), key);
  }

  /// For a kernel that a call can do without.
  template <Op op>
  const Kernel* find_if_usable(KernelKey key) {
    key.op = op;
    return observed(search(kernels_of<op>(), key));
  }

  [[nodiscard]] const Kernel& find(Table<Kernel> table, KernelKey key) const;

  /// Runs on one thread for each `grain` of `work`, as far as there are threads.
  void run(const Kernel& kernel, Arguments& arguments, double work, double grain) {
    run(workers[0], kernel, arguments, work, grain);
  }

  /// The same with `worker`'s scratch. Inside a job of `share` it uses no further threads.
  void run(Worker& worker, const Kernel& kernel, Arguments& arguments, double work, double grain);

  /// Calls task(worker, i) for each i below `count`, in `jobs` runs of consecutive ones.
  template <class Task>
  void share(std::int64_t count, int jobs, const Task& task) {
    const auto call = [](const void* closure, Worker& worker, std::int64_t index) {
      (*static_cast<const Task*>(closure))(worker, index);
      return 0;
    };
    is_sharing_ = jobs > 1;
    const int result = run_tasks({call, &task, count}, jobs, workers.data());
    is_sharing_ = false;
    check(result);
  }

  /// How many threads `work` is worth.
  [[nodiscard]] int threads_for(double work, double grain) const {
    return work < 2 * grain ? 1 : static_cast<int>(std::min<double>(work / grain, threads.count));
  }

  /// How the sums over `x` are grouped. A GPU gets shorter ones where that helps to fill it.
  [[nodiscard]] Summation summation(const Matrix& x, int least_terms) const;

  Scratch& scratch_of(Worker& worker) const { return device ? device->scratch() : worker.scratch; }

  /// Valid until the call returns.
  void* take_scratch(std::int64_t count, DType dtype = DType::f32) {
    return scratch_of(workers[0]).take(count * size_of(dtype));
  }

  std::unique_ptr<Device> device;  // null on the CPU
  Threads threads;
  std::vector<Worker> workers;
  std::size_t library = targets_hash();  // the one that made this context
  std::uint32_t usable_targets = 0;      // a bit for each of kTargets
  std::function<void(const KernelChoice&)> observer;
  std::optional<Recorder> recorder;
  std::atomic_flag is_busy;  // on RISC-V, an atomic bool would need libatomic

  /// Halide's extents are 32-bit, so longer dimensions run in pieces. It has to be a multiple of
  /// every Summation's span. Tests lower it.
  std::int64_t piece_limit = std::int64_t{1} << 30U;

  /// The tuner supplies kernels through this in place of the registry.
  std::function<const Kernel*(const KernelKey&)> substitute;

  /// And this runs in each kernel's place, when it only wants to know what a call would do.
  std::function<void(const Kernel&, const Arguments&)> intercept;

 private:
  [[nodiscard]] const Kernel* search(Table<Kernel> table, const KernelKey& key) const;

  const Kernel* observed(const Kernel* kernel) const;

  /// Throws what a kernel's or a job's result stands for.
  void check(int result) const;

  bool is_sharing_ = false;
};

/// The Status for the exception being handled.
Status current_failure(const char* function) noexcept;

/// The frame of every entry point: one call at a time, and no exception gets out.
template <class Body>
Status guarded(const char* function, Context& context, const Body& body) noexcept {
  try {
    ContextState* state = context.state();
    if (context.lacked_memory()) throw std::bad_alloc();
    require(state != nullptr, "context: it was moved from");
    require(state->library == targets_hash(),
            "context: it belongs to another copy of the library, which has other targets");
    require(!state->is_busy.test_and_set(std::memory_order_acquire),
            "context: another call is using it; give each thread its own");
    const auto finish = [](ContextState* done) {
      if (done->device) done->device->leave();
      done->workers[0].scratch.give_back_all();
      done->is_busy.clear(std::memory_order_release);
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
