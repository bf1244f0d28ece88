// For JSON that users may have edited. The library's own conversions cut 2.9 to 2, wrap large
// numbers, and overflow the stack when they copy or print deep nesting.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace lull::harness {

/// Throws std::invalid_argument.
inline int whole_number(const nlohmann::json& value, std::string_view name, int least = 0) {
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number >= least && number <= INT_MAX && number == std::floor(number))
    return static_cast<int>(number);
  throw std::invalid_argument(fmt::format("{}: expected a whole number from {} to {}, got {}", name,
                                          least, INT_MAX,
                                          value.is_number() ? value.dump() : value.type_name()));
}

inline void check_knobs(const nlohmann::json& schedule) {
  for (const auto& [name, value] : schedule.items()) whole_number(value, name);
}

}  // namespace lull::harness
