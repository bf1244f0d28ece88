#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

namespace lull::harness {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A moment to stop by. The default never comes.
class Deadline {
 public:
  Deadline() = default;
  explicit Deadline(double seconds) : seconds_(seconds) {}

  [[nodiscard]] double left() const { return seconds_ - watch_.seconds(); }
  [[nodiscard]] bool has_passed() const { return left() <= 0; }

  /// `seconds`, or as many as are left.
  [[nodiscard]] double within(double seconds) const { return std::min(seconds, left()); }

 private:
  Stopwatch watch_;
  double seconds_ = INFINITY;
};

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace lull::harness
