#pragma once

#include "emit/cache.h"
#include "trial.h"

namespace lull::autotune {

/// Puts the trial's schedule into its machine's file in `directory`.
void save_winner(const emit::Path& directory, const Trial& winner);

/// Saves the winners of the races in the logs. Of several for one schedule, the fastest is taken
/// among those that ran on the same sources and calls as the last.
void save_winners_of(const std::vector<emit::Path>& logs, const emit::Path& directory);

/// Such as "1.24x the default with rows=8".
std::string describe_gain(const Trial& trial);

}  // namespace lull::autotune
