#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include "support/timing.h"

namespace lull::emit {

/// A line on stderr that rewrites itself on a terminal, and appears every ten seconds in a log.
class Progress {
 public:
  explicit Progress(std::string activity) : activity_(std::move(activity)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void show(double fraction, std::string_view detail) {
    const double elapsed = watch_.seconds();
    if (!is_terminal_ && elapsed < last_ + 10) return;
    last_ = elapsed;
    constexpr int kWidth = 20;
    fraction = std::clamp(fraction, 1e-3, 1.0);
    clear();
    fmt::print(stderr, "{} [{:<{}}] {:.0f} s left, {}{}", activity_,
               std::string(static_cast<int>(fraction * kWidth), '#'), kWidth,
               elapsed / fraction - elapsed, detail, is_terminal_ ? "" : "\n");
  }

  /// Call before printing anything else.
  void clear() const {
    if (is_terminal_) std::fputs("\r\033[K", stderr);
  }

 private:
  std::string activity_;
  harness::Stopwatch watch_;
  double last_ = 0;
  bool is_terminal_ = isatty(STDERR_FILENO) == 1;
};

}  // namespace lull::emit
