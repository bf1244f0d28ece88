// The machine's limits for a row, measured in the same run as the row.
#pragma once

#include <map>

#include "contender.h"

namespace lull::bench {

/// Each times one call's worth of a single resource.
std::vector<Contender> limit_probes(const Row& row, std::string_view target);

/// The shortest possible time, from the probes' times by name.
double limit_from(const std::map<std::string, double>& seconds);

}  // namespace lull::bench
