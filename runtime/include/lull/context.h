#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "lull/status.h"

namespace lull {

/// One share of a call's work. It never throws.
struct Job {
  void (*function)(void* data, int index);
  void* data;

  void operator()(int index) const { function(data, index); }
};

/// The application's threads. Lull starts none of its own.
struct Threads {
  int count = 1;
  /// Calls job(i) once for each i in [0, jobs), in any order, and returns when all are done.
  /// `jobs` is at most `count`.
  std::function<void(int jobs, Job job)> parallel_for{};
};

/// A kernel that a call is about to use.
struct KernelChoice {
  std::string_view name;      // operation.pass.activation.type.form.shape_class
  std::string_view target;    // the best in the library that this context may run
  std::string_view schedule;  // its knobs
  std::string_view origin;    // where they came from: a tuned machine, or "default"
};

namespace detail {
class ContextState;
}

/// Where calls run, and the scratch memory that they reuse. A context serves one call at a time,
/// so give each calling thread its own.
///
/// Nothing here throws. A method that returns no Status does nothing while a call is using the
/// context, or after it was moved from.
class Context {
 public:
  /// Runs on the calling thread. If there is no memory for a context, its calls say so.
  Context() noexcept;
  explicit Context(Threads threads) noexcept;
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  /// The library's targets that this context can run, best first. Empty if memory has run out.
  [[nodiscard]] std::vector<std::string_view> targets() const noexcept;

  /// Uses nothing better than `target` from now on.
  Status limit_target(std::string_view target) noexcept;

  /// Tells `observer` of each kernel that later calls pick. An empty function ends that.
  void observe(std::function<void(const KernelChoice&)> observer) noexcept;

  /// Counts the calls from now on, by their kind and shape. A recorded call allocates.
  void start_recording() noexcept;

  /// Those calls as the text of a workload file, for `lull tune --workload`. If the text cannot be
  /// had it is empty, and the recording goes on.
  [[nodiscard]] std::string stop_recording() noexcept;

  /// Frees the scratch memory, which otherwise stays as large as the largest call needed.
  void release_scratch() noexcept;

  // For the library's own use.
  [[nodiscard]] detail::ContextState* state() const { return state_.get(); }
  [[nodiscard]] bool lacked_memory() const { return lacked_memory_; }
  void give_up() noexcept;  // for lack of memory

 private:
  std::unique_ptr<detail::ContextState> state_;
  bool lacked_memory_ = false;
};

}  // namespace lull
