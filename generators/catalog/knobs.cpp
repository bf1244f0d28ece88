#include "catalog/knobs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

namespace lull::generators {

Knob& Space::operator[](std::string_view name) {
  const auto found = std::ranges::find(knobs, name, &Knob::name);
  if (found == knobs.end()) throw std::logic_error(fmt::format("the space has no knob '{}'", name));
  return *found;
}

Knobs Space::for_code(Knobs schedule) const {
  for (const Knob& knob : knobs) {
    if (knob.is_for_plan) schedule.erase(knob.name);
  }
  return schedule;
}

Knobs Space::defaults() const {
  Knobs schedule;
  for (const Knob& knob : knobs) schedule[knob.name] = knob.preset;
  return schedule;
}

std::optional<std::string> Space::objection(const Knobs& schedule) const {
  const Knobs known = defaults();
  for (const auto& [name, value] : schedule) {
    if (!known.contains(name)) {
      return fmt::format("there is no knob '{}'; the default is {}", name, to_string(known));
    }
  }
  for (const Knob& knob : knobs) {
    const auto found = schedule.find(knob.name);
    if (found == schedule.end()) return fmt::format("knob '{}' has no value", knob.name);
    if (!std::ranges::contains(knob.values, found->second)) {
      return fmt::format("knob '{}' is {}, but must be one of {}", knob.name, found->second,
                         fmt::join(knob.values, ", "));
    }
  }
  return constraint ? constraint(schedule) : std::nullopt;
}

std::string to_string(const Knobs& knobs) {
  std::string text;
  for (const auto& [name, value] : knobs) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  }
  return text;
}

Knobs parse_knobs(const std::string& text) {
  Knobs knobs;
  for (const auto part : text | std::views::split(',')) {
    const std::string_view setting(part.begin(), part.end());
    const std::size_t equals = std::min(setting.find('='), setting.size());
    const std::string_view digits = setting.substr(std::min(equals + 1, setting.size()));
    int value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error != std::errc() || end != digits.end()) {
      throw std::invalid_argument(fmt::format("expected a knob as name=number, got '{}'", setting));
    }
    knobs[std::string(setting.substr(0, equals))] = value;
  }
  return knobs;
}

}  // namespace lull::generators
