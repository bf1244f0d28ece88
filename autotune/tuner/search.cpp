#include "tuner/search.h"

#include <algorithm>
#include <cmath>

namespace lull::autotune {

using generators::Knob;
using generators::Knobs;

Search::Search(generators::Space space) : space_(std::move(space)) {
  // Counts through all points like an odometer.
  Point point(space_.knobs.size());
  Knobs schedule = schedule_at(point);
  for (std::size_t carry = 0; carry < point.size();) {
    if (!space_.constraint || !space_.constraint(schedule)) untried_.push_back(point);
    for (carry = 0; carry < point.size(); ++carry) {
      const Knob& knob = space_.knobs[carry];
      point[carry] = (point[carry] + 1) % static_cast<int>(knob.values.size());
      schedule[knob.name] = knob.values[point[carry]];
      if (point[carry] != 0) break;
    }
  }
  std::ranges::shuffle(untried_, std::mt19937(std::random_device()()));
  record(space_.defaults(), 1);
}

Search::Point Search::point_of(const Knobs& schedule) const {
  Point point;
  for (const auto& [name, values, preset, is_for_plan] : space_.knobs) {
    const int value = schedule.contains(name) ? schedule.at(name) : preset;
    point.push_back(static_cast<int>(std::ranges::find(values, value) - values.begin()));
  }
  return point;
}

Knobs Search::schedule_at(const Point& point) const {
  Knobs schedule;
  for (std::size_t i = 0; i < point.size(); ++i)
    schedule[space_.knobs[i].name] = space_.knobs[i].values[point[i]];
  return schedule;
}

/// Changing a knob at all counts for more than how far it moves.
int Search::distance(const Point& a, const Point& b) const {
  int sum = 0;
  for (std::size_t i = 0; i < space_.knobs.size(); ++i)
    sum += a[i] == b[i] ? 0 : 1 + std::abs(a[i] - b[i]);
  return sum;
}

void Search::start_from(const Knobs& schedule) {
  const auto found = std::ranges::find(untried_, point_of(schedule));
  if (found == untried_.end()) return;
  std::iter_swap(found, untried_.begin());
  proposed_ = 0;
}

std::vector<Knobs> Search::propose(int count) {
  constexpr int kSampleEvery = 4;
  const Point best = point_of(this->best());
  const auto end = untried_.begin() + std::min<std::ptrdiff_t>(count, std::ssize(untried_));
  std::vector<Knobs> schedules;
  for (auto next = untried_.begin(); next != end; ++next) {
    if (proposed_++ % kSampleEvery != 0) {
      const auto nearest = std::ranges::min_element(
          next, untried_.end(), {}, [&](const Point& point) { return distance(point, best); });
      std::iter_swap(next, nearest);
    }
    schedules.push_back(schedule_at(*next));
  }
  return schedules;
}

void Search::record(const Knobs& schedule, double cost) {
  if (const auto found = std::ranges::find(untried_, point_of(schedule)); found != untried_.end())
    untried_.erase(found);
  costs_[schedule] = schedule == space_.defaults() ? 1 : cost;
}

std::vector<Knobs> Search::leaders(std::size_t count) const {
  std::vector<std::pair<double, const Knobs*>> ranking;
  for (const auto& [schedule, cost] : costs_) {
    if (std::isfinite(cost)) ranking.emplace_back(cost, &schedule);
  }
  std::ranges::sort(ranking);
  std::vector<Knobs> best;
  for (std::size_t i = 0; i < std::min(count, ranking.size()); ++i)
    best.push_back(*ranking[i].second);
  return best;
}

}  // namespace lull::autotune
