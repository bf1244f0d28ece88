#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace lull::harness {

struct Heat {
  std::int64_t calls;
  /// Seconds for that many calls.
  std::function<double(std::int64_t calls)> time;
};

/// Runs the heats through Google Benchmark, with their repetitions interleaved at random. Returns
/// the seconds per call, by heat and then repetition.
std::vector<std::vector<double>> interleave(const std::vector<Heat>& heats, int repetitions);

}  // namespace lull::harness
