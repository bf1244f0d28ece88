// Tuning on a machine that has no Halide and cannot be reached: every candidate travels compiled.
#pragma once

#include "tune.h"

namespace lull::autotune {

/// Writes the runner, the candidates and requests.jsonl into `directory`. There,
/// `./lull-runner < requests.jsonl > answers.jsonl` checks and times them.
void write_bundle(const TuneOptions& options, const emit::Path& directory);

/// Saves the winners among the runner's answers.
void read_answers(const TuneOptions& options, const emit::Path& answers);

}  // namespace lull::autotune
