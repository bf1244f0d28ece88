#pragma once

#include "emit/cache.h"
#include "runner/trial.h"

namespace lull::autotune {

/// Of trials on the same kernel and calls, in the order that they ran: the fastest that won a race
/// and has lost none since. Null if there is none.
const Trial* winner_among(const std::vector<const Trial*>& trials);

/// Throws if something else stands where that machine's winners would go.
void check_winners_file(const emit::Path& directory, const std::string& machine);

/// Puts the trial's schedule into its machine's file in `directory`.
void save_winner(const emit::Path& directory, const Trial& winner, bool replaces = true);

/// Saves the winners in the logs. For each schedule, trials count if they ran on the same sources
/// and calls as its last race.
void save_winners_of(const std::vector<emit::Path>& logs, const emit::Path& directory);

/// Such as "1.24x the default with rows=8".
std::string describe_gain(const Trial& trial);

}  // namespace lull::autotune
