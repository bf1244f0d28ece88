#pragma once

#include <algorithm>
#include <cstdint>

namespace lull::detail {

/// All that a plan knows of where it will run.
struct Machine {
  /// With this CPU's caches, where the system tells them.
  static Machine detect(int threads);

  int threads = 1;
  std::int64_t l2_bytes = 512 << 10;  // of one core
  std::int64_t l3_bytes = 8 << 20;    // that a core shares with its neighbours

  /// Halide's extents are 32-bit, so longer dimensions run in several regions. It has to be a
  /// multiple of every Summation's span. Tests lower it.
  std::int64_t max_extent = std::int64_t{1} << 30U;

  /// One thread for each `grain` of `work`, as far as there are threads.
  [[nodiscard]] int threads_for(double work, double grain) const {
    return work < 2 * grain ? 1 : static_cast<int>(std::min<double>(work / grain, threads));
  }
};

}  // namespace lull::detail
