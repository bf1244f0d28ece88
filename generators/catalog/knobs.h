// A schedule is data: a value for each named knob.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lull::generators {

using Knobs = std::map<std::string, int>;

struct Knob {
  static constexpr bool kForPlan = true;

  std::string name;
  std::vector<int> values;  // ascending, so that neighbours in the list are similar schedules
  int preset;
  bool is_for_plan = false;  // only the runtime reads it, so trying a value compiles nothing
};

/// The schedules of one kernel on one target.
struct Space {
  std::vector<Knob> knobs;
  /// The constraint that a combination breaks, if any. Checked before anything is compiled.
  std::function<std::optional<std::string>(const Knobs&)> constraint{};

  Knob& operator[](std::string_view name);

  [[nodiscard]] Knobs defaults() const;

  /// Those of a schedule's knobs that go into the kernel's code.
  [[nodiscard]] Knobs for_code(Knobs schedule) const;

  /// Why `schedule` is not in this space, or nothing if it is.
  [[nodiscard]] std::optional<std::string> objection(const Knobs& schedule) const;
};

/// As "panels=4,rows=6".
std::string to_string(const Knobs& knobs);

/// The reverse of to_string. Throws std::invalid_argument.
Knobs parse_knobs(const std::string& text);

}  // namespace lull::generators
