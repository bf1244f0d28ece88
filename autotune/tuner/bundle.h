#pragma once

#include "tuner/tune.h"

namespace lull::autotune {

/// Writes a folder that races the candidates on a machine with no Halide, and prints a log.
void write_bundle(const TuneOptions& options, const emit::Path& directory);

}  // namespace lull::autotune
