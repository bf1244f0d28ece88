#pragma once

#include <span>
#include <string>
#include <string_view>

namespace lull::harness {

/// As " Did you mean rms_norm?", for a word that is misspelt or is another library's name for one
/// of `known`. Empty if nothing is near.
std::string did_you_mean(std::string_view word, std::span<const std::string_view> known);

}  // namespace lull::harness
