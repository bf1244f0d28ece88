// What tests and benchmarks need from CUDA beyond the library. All of it throws std::runtime_error.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lull/cuda.h"

namespace lull::harness::gpu {

/// Why there is no GPU to use, if there is none.
std::optional<std::string> absence();

std::string name();

/// A stream of device 0. Using anything here makes that device current on the calling thread.
CUstream_st* stream();
inline Context context() { return cuda_context({.stream = stream()}); }

std::shared_ptr<void> allocate(std::size_t bytes);
/// Memory that the host can use too, between calls to wait.
std::shared_ptr<void> allocate_managed(std::size_t bytes);

/// Queued on the stream, from host or device memory to either.
void copy(void* to, const void* from, std::size_t bytes);
void wait();
void wait_for_device();

/// Work that was captured from the stream.
class Graph {
 public:
  explicit Graph(const std::function<void()>& work);

  /// Replays it `count` times, and returns the seconds between two events around that.
  [[nodiscard]] double time(std::int64_t count) const;

 private:
  std::shared_ptr<void> executable_;
};

/// Times `bodies` in rotation, from a graph, so that the host's work is left out. The result gives
/// the seconds for any number of calls.
std::function<double(std::int64_t calls)> timer(const std::vector<std::function<void()>>& bodies);

}  // namespace lull::harness::gpu
