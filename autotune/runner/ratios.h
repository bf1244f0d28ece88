#pragma once

#include <cmath>

#include "support/timing.h"

namespace lull::autotune {

/// One schedule's times over another's, a row for each call and a column for each round.
class Ratios {
 public:
  void add(const std::vector<double>& times, const std::vector<double>& others, double weight = 1) {
    std::vector<double> logs;
    std::ranges::transform(times, others, std::back_inserter(logs),
                           [](double a, double b) { return std::log(a / b); });
    const double middle = harness::median(logs);
    for (double& value : logs) value = std::abs(value - middle);
    constexpr double kErrorOfMedian = 1.4826 * 1.2533;  // from the median absolute deviation
    rows_.push_back(
        {middle, kErrorOfMedian * harness::median(logs) / std::sqrt(logs.size()), weight});
    total_weight_ += weight;
  }

  /// The geometric mean over the calls of each one's median.
  [[nodiscard]] double mean() const {
    return std::exp(average([](const Row& row) { return row.log; }));
  }

  /// The mean, but whatever a call loses beyond 10% counts three times.
  [[nodiscard]] double cost() const {
    return mean() * std::exp(average(
                        [](const Row& row) { return 2 * std::max(row.log - std::log(1.1), 0.0); }));
  }

  /// Twice the relative standard error of the mean, and at least 1%.
  [[nodiscard]] double noise() const {
    const double variance =
        average([&](const Row& row) { return row.error * row.error * row.weight / total_weight_; });
    return std::max(0.01, 2 * std::sqrt(variance));
  }

  [[nodiscard]] bool is_a_win() const { return -std::log(cost()) > noise(); }

 private:
  struct Row {
    double log, error, weight;
  };

  template <class Measure>
  [[nodiscard]] double average(const Measure& measure) const {
    double sum = 0;
    for (const Row& row : rows_) sum += row.weight / total_weight_ * measure(row);
    return sum;
  }

  std::vector<Row> rows_;
  double total_weight_ = 0;
};

}  // namespace lull::autotune
