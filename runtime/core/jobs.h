// How a call's jobs reach the application's threads.
//
// Each thread starts on a share of consecutive jobs, so a repeated call finds its data in the same
// core's cache. A thread that runs out takes jobs from the far end of the others' shares, so one
// that is slow or late does not hold the call up.
#pragma once

#include <atomic>
#include <exception>
#include <span>

#include "core/matrix.h"
#include "core/scratch.h"

namespace lull::detail {

class ContextState;

// What a kernel or a thread returns when it fails. The first is Halide's own code.
constexpr int kOutOfMemory = -11;
constexpr int kThreadsFailed = -100;
constexpr int kThrew = -101;

/// What one thread owns during a call. Threads share no scratch, so the hooks need no lock.
class alignas(64) Worker {
 public:
  // Its share: that many jobs before `end` are still to be claimed.
  std::atomic<std::int64_t> unclaimed = 0, end = 0;
  int result = 0;
  std::exception_ptr failure;  // with kThrew

  ContextState* context = nullptr;
  Scratch scratch;
};

/// One thread's way through the jobs.
class Claims {
 public:
  /// For a thread that has all `count` jobs to itself.
  explicit Claims(std::int64_t count) : held_{0, count} {}
  /// For the member `own` of a team, whose share starts at `first`.
  Claims(std::span<Worker> team, std::size_t own, std::int64_t first)
      : team_(team), own_(own), front_(first) {}

  /// Sets `job` to one that no other thread will get. False when none is left.
  bool next(std::int64_t& job) {
    if (held_.count == 0 && !claim_more()) return false;
    --held_.count;
    job = held_.first++;
    return true;
  }

 private:
  bool claim_more();

  Range held_{};
  std::span<Worker> team_;
  std::size_t own_ = 0, shares_emptied_ = 0;
  std::int64_t front_ = 0;  // of its own share
};

/// `count` jobs, and what each thread does to get through them. That returns 0 or an error code.
struct Jobs {
  std::int64_t count;
  int (*work)(const void* closure, Worker& worker, Claims& claims);
  const void* closure;
};

/// Runs them on up to `threads` of the context's threads, or with one on `caller`. Returns the
/// first error.
int run_jobs(const Jobs& jobs, int threads, Worker& caller) noexcept;

}  // namespace lull::detail
