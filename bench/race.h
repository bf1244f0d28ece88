#pragma once

#include <map>

#include "contender.h"

namespace lull::bench {

/// Only the fastest peer counts, so those far behind it are not worth the time of a race.
void drop_laggards(std::vector<Contender>& peers);

/// Times the contenders through Google Benchmark, with their repetitions interleaved at random.
/// Returns the seconds per call of each repetition, by name.
std::map<std::string, std::vector<double>> race(const std::vector<Contender>& contenders,
                                                int threads, int repetitions);

}  // namespace lull::bench
