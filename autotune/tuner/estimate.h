#pragma once

#include "tuner/tune.h"

namespace lull::autotune {

/// With no machine to time them on, ranks schedules by llvm-mca's model of `cpu` running their hot
/// loop. It sees no cache and no tail, so it moves only the knobs that shape that loop.
void estimate(const TuneOptions& options, const std::string& cpu);

}  // namespace lull::autotune
