#pragma once

#include <deque>
#include <random>

#include "catalog/knobs.h"

namespace lull::autotune {

/// Proposes schedules from a space: random samples, and between them the neighbours of the best so
/// far. It never proposes one that was recorded, or one that breaks a constraint.
class Search {
 public:
  explicit Search(generators::Space space);

  /// Makes `schedule` the next proposal, if it is still untried.
  void start_from(const generators::Knobs& schedule);

  /// Up to `count` different ones.
  std::vector<generators::Knobs> propose(int count);

  /// `cost` is the time relative to the default's, or infinite. A later record replaces an earlier.
  void record(const generators::Knobs& schedule, double cost);

  [[nodiscard]] bool is_exhausted() const { return untried_.empty(); }
  [[nodiscard]] generators::Knobs best() const { return leaders(1).front(); }

  /// The `count` with the lowest costs, best first. The default is among the candidates for them.
  [[nodiscard]] std::vector<generators::Knobs> leaders(std::size_t count) const;

 private:
  using Point = std::vector<int>;  // for each knob, the position of its value

  [[nodiscard]] Point point_of(const generators::Knobs& schedule) const;
  [[nodiscard]] generators::Knobs schedule_at(const Point& point) const;
  [[nodiscard]] int distance(const Point& a, const Point& b) const;

  generators::Space space_;
  std::deque<Point> untried_;  // shuffled
  std::map<generators::Knobs, double> costs_;
  int proposed_ = 0;
};

}  // namespace lull::autotune
