#include "emit/tuned.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "json_checks.h"
#include "process.h"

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

}  // namespace

TunedFile TunedFile::read(const Path& file) {
  try {
    const json stored = json::parse(harness::read_users_file(file));
    if (const int format = harness::whole_number(stored.at("format"), "format");
        format != kFormat) {
      throw std::invalid_argument(
          fmt::format("it has format {}, and this Lull reads format {}", format, kFormat));
    }
    for (const json& schedules : stored.at("targets"))
      for (const json& schedule : schedules) harness::check_knobs(schedule);
    TunedFile tuned{stored.at("machine"), stored.at("targets")};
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

TunedSchedules::TunedSchedules(const std::optional<Path>& preferred) {
  if (preferred) add(*preferred);
  if (const Path own = winners_directory(); own != data_path("tuned") && fs::exists(own)) add(own);
  if (fs::exists(data_path("tuned"))) add(data_path("tuned"));
}

void TunedSchedules::add(const Path& source) {
  if (!fs::is_directory(source)) {
    files_.push_back(TunedFile::read(source));
    return;
  }
  const auto first = std::ssize(files_);
  for (const Path& file : std::set<Path>(fs::directory_iterator(source), {})) {
    if (file.extension() == ".json") files_.push_back(TunedFile::read(file));
  }
  std::ranges::stable_sort(
      files_.begin() + first, files_.end(), {}, [here = machine_name()](const TunedFile& file) {
        return std::pair(file.machine != here, file.machine.ends_with("-estimated"));
      });
}

Schedule TunedSchedules::find(const detail::KernelKey& key,
                              const generators::Target& target) const {
  const generators::Space space = generators::schedule_space(key, target.halide);
  const std::string name = generators::schedule_name(key);
  for (const TunedFile& file : files_) {
    const auto schedules = file.targets.find(target.schedules_name());
    if (schedules == file.targets.end() || !schedules->second.contains(name)) continue;
    Knobs knobs = schedules->second.at(name);
    knobs.merge(space.defaults());  // a knob that is newer than the file takes its default
    const auto objection = space.objection(knobs);
    if (!objection) {
      const auto code = file.code.find(target.name);
      const bool is_known = code != file.code.end() && code->second.contains(name);
      return {knobs, file.machine, is_known ? code->second.at(name) : Code{}};
    }
    fmt::print(stderr, "lull: passing over {}'s schedule for {}: {}\n", file.machine, name,
               *objection);
  }
  return {space.defaults(), "default"};
}

}  // namespace lull::emit
