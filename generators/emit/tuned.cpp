#include "emit/tuned.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "process.h"

namespace lull::emit {

namespace fs = std::filesystem;
using nlohmann::json;

TunedFile TunedFile::read(const Path& file) {
  try {
    const json stored = json::parse(read_file(file));
    if (stored.at("format") != kFormat) {
      throw std::runtime_error(fmt::format("{}: it has format {}, and this Lull reads format {}",
                                           file.string(), stored.at("format").dump(), kFormat));
    }
    return {stored.at("machine"), stored.at("targets")};
  } catch (const json::exception& error) {
    throw std::runtime_error(
        fmt::format("{}: not a file of tuned schedules: {}", file.string(), error.what()));
  }
}

void TunedFile::write(const Path& file) const {
  // One schedule a line, so that a retune reads well as a diff.
  std::string text = fmt::format("{{\n  \"format\": {},\n  \"machine\": {},\n  \"targets\": {{",
                                 kFormat, json(machine).dump());
  for (const auto& [target, schedules] : targets) {
    text += fmt::format("{}\n    {}: {{", text.ends_with('{') ? "" : ",", json(target).dump());
    for (const auto& [name, knobs] : schedules) {
      text += fmt::format("{}\n      {}: {}", text.ends_with('{') ? "" : ",", json(name).dump(),
                          json(knobs).dump());
    }
    text += "\n    }";
  }
  replace_file(file, text + "\n  }\n}\n");
}

std::string file_name_for(std::string model) {
  model.resize(std::min<std::size_t>(model.size(), 100));
  std::ranges::transform(model, model.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  model = std::regex_replace(model, std::regex(R"((\(r\)|\(tm\)|[^a-z0-9])+)"), "-");
  model = std::regex_replace(model, std::regex("^-|-$"), "");
  return model.empty() ? "unknown" : model;
}

std::string machine_name() { return file_name_for(harness::cpu_model()); }

TunedSchedules::TunedSchedules(const std::optional<Path>& preferred) {
  if (preferred) add(*preferred);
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
  std::stable_partition(
      files_.begin() + first, files_.end(),
      [here = machine_name()](const TunedFile& file) { return file.machine == here; });
}

Schedule TunedSchedules::find(const detail::KernelKey& key,
                              const generators::Target& target) const {
  const generators::Space space = generators::schedule_space(key, target.halide);
  const std::string name = generators::schedule_name(key);
  for (const TunedFile& file : files_) {
    const auto schedules = file.targets.find(target.name);
    if (schedules == file.targets.end() || !schedules->second.contains(name)) continue;
    Knobs knobs = schedules->second.at(name);
    knobs.merge(space.defaults());  // a knob that is newer than the file takes its default
    const auto objection = space.objection(knobs);
    if (!objection) return {knobs, file.machine};
    fmt::print(stderr, "lull: passing over {}'s schedule for {}: {}\n", file.machine, name,
               *objection);
  }
  return {space.defaults(), "default"};
}

}  // namespace lull::emit
