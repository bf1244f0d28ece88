#pragma once

#include <optional>
#include <random>
#include <set>

#include "schedules/knobs.h"

namespace lull::autotune {

/// Proposes schedules from a space: the default, some random samples, then the neighbours of the
/// best so far. It never proposes one twice, or one that breaks a constraint.
class Search {
 public:
  Search(generators::Space space, const generators::Knobs& incumbent);

  /// Nothing once the space is used up.
  std::optional<generators::Knobs> propose();

  /// `cost` is the time relative to the incumbent's.
  void record(const generators::Knobs& schedule, double cost) { ranking_.emplace(cost, schedule); }

  /// Up to `count` that beat the incumbent, best first.
  [[nodiscard]] std::vector<generators::Knobs> finalists(std::size_t count) const;

 private:
  [[nodiscard]] int distance_from_best(const generators::Knobs& schedule) const;

  generators::Space space_;
  std::vector<generators::Knobs> untried_;  // shuffled, with the default first
  std::set<std::pair<double, generators::Knobs>> ranking_;
  int proposed_ = 0;
};

}  // namespace lull::autotune
