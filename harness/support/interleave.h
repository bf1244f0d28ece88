#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace lull::harness {

struct Timed {
  std::int64_t calls;
  /// Seconds for that many calls.
  std::function<double(std::int64_t calls)> time;
};

/// Runs them through Google Benchmark, with their repetitions interleaved at random. Returns
/// the seconds per call, for each of them and then by repetition.
std::vector<std::vector<double>> interleave(const std::vector<Timed>& timed, int repetitions);

}  // namespace lull::harness
