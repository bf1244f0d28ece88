#pragma once

#include <fmt/format.h>

#include <map>
#include <stdexcept>
#include <string>

namespace lull::harness {

/// Knobs as a user or a release wrote them, under today's names. Throws std::invalid_argument if
/// that gives one twice.
inline std::map<std::string, int> with_current_names(const std::map<std::string, int>& stored) {
  // No kernel of 0.1.0 has more than one of the first three.
  static const std::map<std::string, std::string> renamed{{"ahead", "prefetch"},
                                                          {"along", "prefetch"},
                                                          {"lead", "prefetch"},
                                                          {"strip", "columns"},
                                                          {"sweep", "terms"}};
  std::map<std::string, int> knobs;
  for (const auto& [name, value] : stored) {
    const std::string& current = renamed.contains(name) ? renamed.at(name) : name;
    if (!knobs.emplace(current, value).second)
      throw std::invalid_argument(
          fmt::format("the knob '{}' is given twice, under two names", current));
  }
  return knobs;
}

}  // namespace lull::harness
