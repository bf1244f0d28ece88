#pragma once

#include <map>

#include "contender.h"

namespace lull::bench {

/// Times the contenders through Google Benchmark, with their repetitions interleaved at random.
/// Returns the seconds per call of each repetition, by name.
std::map<std::string, std::vector<double>> race(const std::vector<Contender>& contenders,
                                                int threads, int repetitions);

}  // namespace lull::bench
