#pragma once

#include <cmath>

#include "timing.h"

namespace lull::autotune {

/// A candidate's times over the incumbent's, a row for each call and a column for each round.
class Ratios {
 public:
  void add(const std::vector<double>& candidate, const std::vector<double>& incumbent) {
    std::vector<double>& logs = rows_.emplace_back();
    std::ranges::transform(candidate, incumbent, std::back_inserter(logs),
                           [](double a, double b) { return std::log(a / b); });
  }

  /// The geometric mean over the calls of each one's median.
  [[nodiscard]] double mean() const {
    return std::exp(average([](const auto& logs) { return harness::median(logs); }));
  }

  /// The mean, but whatever a call loses beyond 10% counts three times.
  [[nodiscard]] double cost() const {
    return mean() * std::exp(average([](const auto& logs) {
             return 2 * std::max(harness::median(logs) - std::log(1.1), 0.0);
           }));
  }

  /// Twice the relative standard error of the mean, and at least 1%.
  [[nodiscard]] double noise() const {
    const double variance = average([](std::vector<double> logs) {
      constexpr double kErrorOfMedian = 1.4826 * 1.2533;  // from the median absolute deviation
      const double middle = harness::median(logs);
      for (double& value : logs) value = std::abs(value - middle);
      return std::pow(kErrorOfMedian * harness::median(logs), 2) / static_cast<double>(logs.size());
    });
    return std::max(0.01, 2 * std::sqrt(variance / static_cast<double>(rows_.size())));
  }

  [[nodiscard]] bool is_a_win() const { return -std::log(cost()) > noise(); }

 private:
  template <class Measure>
  [[nodiscard]] double average(const Measure& measure) const {
    double sum = 0;
    for (const auto& logs : rows_) sum += measure(logs);
    return sum / static_cast<double>(rows_.size());
  }

  std::vector<std::vector<double>> rows_;
};

}  // namespace lull::autotune
