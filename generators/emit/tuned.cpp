#include "emit/tuned.h"

#include <fmt/ranges.h>
#include <strings.h>

#include <nlohmann/json.hpp>
#include <set>

#include "support/json_checks.h"
#include "support/knob_names.h"
#include "support/process.h"

namespace lull::emit {

namespace fs = std::filesystem;
using nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Code, kernel, hash)

namespace {

/// One schedule a line, so that a retune reads well as a diff.
std::string by_target(const json& targets) {
  std::string text = "{";
  for (const auto& [target, schedules] : targets.items()) {
    text += fmt::format("{}\n    {}: {{", text.ends_with('{') ? "" : ",", json(target).dump());
    for (const auto& [name, value] : schedules.items())
      text += fmt::format("{}\n      {}: {}", text.ends_with('{') ? "" : ",", json(name).dump(),
                          value.dump());
    text += "\n    }";
  }
  return text + "\n  }";
}

/// The parser would keep the last of two equal keys in silence.
void refuse_repeated_keys(const std::string& text) {
  using Event = json::parse_event_t;
  std::vector<std::set<std::string>> keys;
  std::ignore = json::parse(text, [&](int /*depth*/, Event event, const json& parsed) {
    if (event == Event::object_start) keys.emplace_back();
    if (event == Event::object_end) keys.pop_back();
    if (event == Event::key && !keys.back().insert(parsed).second)
      throw std::invalid_argument(fmt::format("{:.200} is given twice", parsed.dump()));
    // With a callback, the parser's time grows with the square of the values that it keeps.
    return event == Event::object_start || event == Event::array_start || event == Event::key;
  });
}

/// By its text, so that one that was damaged still counts.
bool is_tuned_file(const Path& file) {
  constexpr std::uintmax_t kLargest = 64 << 20;
  if (!fs::is_regular_file(file) || fs::file_size(file) > kLargest) return false;
  const std::string text = read_file(file);
  return text.contains("\"machine\"") && text.contains("\"format\"");
}

/// A target may be spelt in several ways. One for testing uses the schedules of the real one too.
bool serves(const std::string& stored, const generators::Target& target) {
  if (stored == target.name || stored == target.schedules_name()) return true;
  static std::map<std::string, std::string> spelt_out;
  const auto [known, is_new] = spelt_out.try_emplace(stored);
  try {
    if (is_new) known->second = generators::find_target(stored).halide;
  } catch (const std::invalid_argument&) {
    return false;
  }
  return known->second == target.halide;
}

void name_unknown_keys(const TunedFile& file) {
  static const std::set<std::string> known = [] {
    std::set<std::string> names;
    for (const generators::CatalogEntry& entry : generators::catalog())
      names.insert(entry.schedule_name());
    return names;
  }();
  for (const auto& [target, schedules] : file.targets) {
    try {
      (void)generators::find_target(target);
    } catch (const std::invalid_argument& error) {
      fmt::print(stderr, "lull: {}: passing over its schedules for {}\n", file.source.string(),
                 error.what());
    }
    for (const auto& [name, knobs] : schedules) {
      if (known.contains(name)) continue;
      fmt::print(stderr,
                 "lull: {}: passing over '{}', which is no schedule's name; see lull list\n",
                 file.source.string(), name);
    }
  }
}

}  // namespace

TunedFile TunedFile::read(const Path& file) {
  try {
    const std::string text = harness::read_users_file(file);
    const json stored = json::parse(text);
    refuse_repeated_keys(text);
    if (const int format = harness::whole_number(stored.at("format"), "format");
        format != kFormat) {
      throw std::invalid_argument(
          fmt::format("it has format {}, and this Lull reads format {}", format, kFormat));
    }
    for (const json& schedules : stored.at("targets"))
      for (const json& schedule : schedules) harness::check_knobs(schedule);
    TunedFile tuned{stored.at("machine"), stored.at("targets"), {}, file};
    for (auto& [target, schedules] : tuned.targets)
      for (auto& [name, knobs] : schedules) knobs = harness::with_current_names(knobs);
    if (stored.contains("code")) stored.at("code").get_to(tuned.code);
    return tuned;
  } catch (const json::exception& error) {
    throw std::runtime_error(
        fmt::format("{}: not a file of tuned schedules: {:.300}", file.string(), error.what()));
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(fmt::format("{}: {}", file.string(), error.what()));
  }
}

void TunedFile::write(const Path& file) const {
  replace_file(
      file,
      fmt::format(
          "{{\n  \"format\": {},\n  \"machine\": {},\n  \"targets\": {},\n  \"code\": {}\n}}\n",
          kFormat, json(machine).dump(), by_target(targets), by_target(code)));
}

std::string machine_name() { return harness::file_name_for(harness::cpu_model()); }

Path winners_directory() {
  const bool is_in_checkout = fs::is_symlink(data_path(".") / "tuned");
  return is_in_checkout ? data_path("tuned")
                        : user_directory("XDG_DATA_HOME", ".local/share") / "winners";
}

TunedSchedules::TunedSchedules(const std::optional<Path>& preferred) : preferred_(preferred) {
  if (preferred) add(*preferred);
  preferred_files_ = files_.size();
  if (const Path own = winners_directory(); own != data_path("tuned") && fs::exists(own)) add(own);
  if (fs::exists(data_path("tuned"))) add(data_path("tuned"));
  std::ranges::for_each(files_, name_unknown_keys);
}

void TunedSchedules::add(const Path& source) {
  if (!fs::is_directory(source)) {
    files_.push_back(TunedFile::read(source));
    return;
  }
  const auto first = std::ssize(files_);
  for (const Path& file : std::set<Path>(fs::directory_iterator(source), {})) {
    if (strcasecmp(file.extension().c_str(), ".json") != 0) continue;
    if (is_tuned_file(file)) {
      files_.push_back(TunedFile::read(file));
    } else {
      fmt::print(stderr, "lull: passing over {}: not a file of tuned schedules\n", file.string());
    }
  }
  std::ranges::stable_sort(
      files_.begin() + first, files_.end(), {}, [here = machine_name()](const TunedFile& file) {
        return std::pair(file.machine != here, file.machine.ends_with("-estimated"));
      });
}

Schedule TunedSchedules::find(const generators::CatalogEntry& kernel,
                              const generators::Target& target) const {
  const generators::Space space = kernel.space(target);
  const std::string name = kernel.schedule_name();
  for (const TunedFile& file : files_) {
    for (const auto& [stored_for, schedules] : file.targets) {
      if (!schedules.contains(name) || !serves(stored_for, target)) continue;
      Knobs knobs = schedules.at(name);
      knobs.merge(space.defaults());  // a knob that is newer than the file takes its default
      const auto objection = space.objection(knobs);
      if (!objection) {
        const auto code = file.code.find(stored_for);
        const bool is_known = code != file.code.end() && code->second.contains(name);
        return {knobs, file.machine, is_known ? code->second.at(name) : Code{},
                &file < files_.data() + preferred_files_};
      }
      fmt::print(stderr, "lull: passing over {}'s schedule for {}: {}\n", file.machine, name,
                 *objection);
    }
  }
  return {space.defaults(), "default"};
}

void TunedSchedules::name_unused(const std::vector<generators::Target>& targets) const {
  if (!preferred_) return;
  std::vector<std::string> names;
  for (const generators::Target& target : targets) {
    names.push_back(target.name);
    for (const TunedFile& file : std::span(files_).first(preferred_files_)) {
      for (const auto& [stored_for, schedules] : file.targets) {
        if (!schedules.empty() && serves(stored_for, target)) return;
      }
    }
  }
  fmt::print(stderr, "lull: {} holds no tuned schedules for {}\n", preferred_->string(),
             fmt::join(names, " or "));
}

}  // namespace lull::emit
