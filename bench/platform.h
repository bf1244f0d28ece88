// What differs between timing a CPU and a GPU. Each lull-bench program links one implementation.
#pragma once

#include <map>

#include "contender.h"

namespace lull::bench {

struct Platform {
  std::string target;
  std::string description;  // the hardware, and the peers that are linked in
  harness::Memory memory;
  std::vector<int> threads;
};

/// `target` is empty for the best that the library has.
Platform open_platform(const std::string& target);

Context make_context(const Platform& platform, int threads);

/// Times `bodies` in rotation.
Contender timed(std::string name, std::vector<std::function<void()>> bodies);

/// Each checks its results against Lull's, and throws if they differ.
std::vector<Contender> linked_peers(const Row& row);

/// Each times one call's worth of a single resource.
std::vector<Contender> limit_probes(const Row& row, const Platform& platform);

/// The shortest possible time, from the probes' times by name.
double limit_from(const std::map<std::string, double>& seconds);

}  // namespace lull::bench
