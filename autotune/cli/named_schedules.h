// The words that --schedule takes.
#pragma once

#include "emit/tuned.h"

namespace lull::autotune {

/// In any letter case.
bool is_named(const std::string& given, std::string_view name);

/// The knobs that a schedule such as "rows=8, panels=3" sets. Empty for any other word.
generators::Knobs typed_knobs(const std::string& schedule);

/// "default", "tuned", a file of tuned schedules, or knobs that change the tuned schedule. Nothing
/// for another word. Throws std::invalid_argument if it does not fit the kernel.
std::optional<generators::Knobs> knobs_named(const std::string& schedule,
                                             const generators::CatalogEntry& kernel,
                                             const generators::Target& target,
                                             const generators::Knobs& tuned);

}  // namespace lull::autotune
