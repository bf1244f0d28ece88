#include "cli/named_schedules.h"

#include <strings.h>

#include <regex>

#include "support/knob_names.h"

namespace lull::autotune {
namespace {

bool is_file(const std::string& schedule) {
  std::error_code too_long;
  return std::filesystem::exists(schedule, too_long);
}

}  // namespace

bool is_named(const std::string& given, std::string_view name) {
  return given.size() == name.size() && strncasecmp(given.data(), name.data(), name.size()) == 0;
}

generators::Knobs typed_knobs(const std::string& schedule) {
  if (!schedule.contains('=') || is_file(schedule)) return {};
  std::string plain = std::regex_replace(schedule, std::regex(" ?([=,]) ?"), "$1");
  for (char& letter : plain)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const generators::Knobs knobs = generators::parse_knobs(plain);
  if (std::ssize(knobs) < std::ranges::count(plain, '='))
    throw std::invalid_argument(schedule + ": a knob is given twice");
  return harness::with_current_names(knobs);
}

std::optional<generators::Knobs> knobs_named(const std::string& schedule,
                                             const generators::CatalogEntry& kernel,
                                             const generators::Target& target,
                                             const generators::Knobs& tuned) {
  const generators::Space space = kernel.space(target);
  if (is_named(schedule, "default")) return space.defaults();
  if (is_named(schedule, "tuned")) return tuned;
  if (is_file(schedule)) {
    const emit::Schedule found = emit::TunedSchedules(schedule).find(kernel, target);
    if (found.is_preferred) return found.knobs;
    throw std::invalid_argument(
        fmt::format("{} holds no schedule for {} on {}", schedule, kernel.name, target.name));
  }
  generators::Knobs knobs = typed_knobs(schedule);
  if (knobs.empty()) return std::nullopt;
  knobs.insert(tuned.begin(), tuned.end());
  if (const auto objection = space.objection(knobs))
    throw std::invalid_argument(fmt::format("{}: {}", schedule, *objection));
  return knobs;
}

}  // namespace lull::autotune
