#include "search.h"

#include <algorithm>

namespace lull::autotune {

using generators::Knob;
using generators::Knobs;

Search::Search(generators::Space space, const Knobs& incumbent)
    : space_(std::move(space)), untried_(1) {
  for (const Knob& knob : space_.knobs) {
    std::vector<Knobs> extended;
    for (Knobs schedule : untried_) {
      for (const int value : knob.values) {
        schedule[knob.name] = value;
        extended.push_back(schedule);
      }
    }
    untried_ = std::move(extended);
  }
  std::erase_if(untried_, [&](const Knobs& schedule) {
    return schedule == incumbent || space_.objection(schedule);
  });
  std::ranges::shuffle(untried_, std::mt19937(std::random_device()()));
  std::ranges::stable_partition(
      untried_, [preset = space_.defaults()](const Knobs& schedule) { return schedule == preset; });
  record(incumbent, 1);
}

/// Changing a knob at all counts for more than how far it moves.
int Search::distance_from_best(const Knobs& schedule) const {
  const Knobs& best = ranking_.begin()->second;
  int distance = 0;
  for (const auto& [name, values, preset] : space_.knobs) {
    const auto steps = std::abs(std::ranges::find(values, schedule.at(name)) -
                                std::ranges::find(values, best.at(name)));
    distance += steps == 0 ? 0 : 1 + static_cast<int>(steps);
  }
  return distance;
}

std::optional<Knobs> Search::propose() {
  constexpr int kSampleEvery = 4;
  if (untried_.empty()) return std::nullopt;
  const auto next = proposed_++ % kSampleEvery == 0
                        ? untried_.begin()
                        : std::ranges::min_element(untried_, {}, [&](const Knobs& schedule) {
                            return distance_from_best(schedule);
                          });
  Knobs schedule = std::move(*next);
  untried_.erase(next);
  return schedule;
}

std::vector<Knobs> Search::finalists(std::size_t count) const {
  std::vector<Knobs> best;
  for (const auto& [cost, schedule] : ranking_) {
    if (cost < 1 && best.size() < count) best.push_back(schedule);
  }
  return best;
}

}  // namespace lull::autotune
