#include "emit/library.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ranges>
#include <regex>
#include <set>

#include "activations/inspect.h"
#include "emit/registry.h"
#include "support/process.h"

namespace lull::emit {
namespace {

namespace fs = std::filesystem;
using generators::CatalogEntry;
using generators::Target;

std::string manifest(const std::vector<BuiltKernel>& kernels, const std::vector<Target>& targets) {
  nlohmann::json listing{{"format", 1}};
  for (const Target& target : targets)
    listing["targets"].push_back({{"name", target.name}, {"halide", target.halide}});
  for (const std::string& activation : activations_in(kernels))
    listing["parameters"][activation] = generators::interface_of(activation).parameter_names;
  for (const auto& [entry, target, schedule, is_stale] : kernels) {
    listing["kernels"].push_back({{"name", entry->name},
                                  {"target", targets[target].name},
                                  {"schedule", generators::to_string(schedule.knobs)},
                                  {"origin", schedule.origin},
                                  {"stale", is_stale}});
  }
  return listing.dump(1) + '\n';
}

void order_targets(std::vector<Target>& targets) {
  std::ranges::stable_sort(targets, std::greater(), &Target::cpu_features);
  std::set<std::string> seen;
  std::erase_if(targets, [&](const Target& target) { return !seen.insert(target.halide).second; });
  for (const Target& target : targets) {
    if (target.system == targets[0].system) continue;
    throw std::invalid_argument(
        fmt::format("{} and {} are for different systems, so they need a library each",
                    targets[0].name, target.name));
  }
}

/// A winner is stale if its kernel no longer compiles to the code that won. It is still right.
void mark_stale(std::vector<BuiltKernel>& kernels, const std::vector<Cached>& objects,
                const std::vector<Target>& targets) {
  std::set<std::pair<std::size_t, std::string>> stale;
  const auto schedule_of = [](const BuiltKernel& kernel) {
    return std::pair(kernel.target, kernel.entry->schedule_name());
  };
  for (const auto& [kernel, object] : std::views::zip(kernels, objects)) {
    const auto& [won, hash] = kernel.schedule.code;
    const Target& target = targets[kernel.target];
    if (kernel.schedule.origin == "default" || target.schedules_name() != target.name) continue;
    if (hash.empty() || (won == kernel.entry->name && hash != code_hash(object.path)))
      stale.insert(schedule_of(kernel));
  }
  for (BuiltKernel& kernel : kernels) kernel.is_stale = stale.contains(schedule_of(kernel));
  if (stale.empty()) return;

  constexpr int kNamed = 3;
  std::string names;
  for (const auto& [target, name] : stale | std::views::take(kNamed))
    names += fmt::format("\n  {} for {}", name, targets[target].name);
  fmt::print(stderr,
             "lull: {} tuned schedules are stale: their kernels have changed since. They are "
             "right, but may be slow "
             "until lull tune has run again. The manifest marks all of them.{}\n",
             stale.size(), names);
}

/// The headers and the packages, by where they go.
std::map<Path, std::string> shipped_files(const Path& directory) {
  const std::regex version("@LULL_VERSION@");
  std::map<Path, std::string> files;
  for (const auto& [from, to] : {std::pair(data_path("runtime/include"), directory / "include"),
                                 std::pair(data_path("runtime/package"), directory / "lib")}) {
    for (const Path& file : fs::recursive_directory_iterator(from)) {
      if (!fs::is_regular_file(file)) continue;
      files[to / file.lexically_relative(from)] =
          std::regex_replace(read_file(file), version, LULL_VERSION);
    }
  }
  return files;
}

bool is_manifest(const std::string& text) {
  const auto listing = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  return listing.contains("format") && listing.contains("/targets/0/halide"_json_pointer) &&
         listing.contains("/kernels/0/schedule"_json_pointer);
}

/// A manifest marks the library's files as Lull's own. Others may share the folder.
void check_directory(const Path& directory, const std::map<Path, std::string>& shipped) {
  const Path listing = directory / "manifest.json";
  refuse_to_overwrite(listing, is_manifest);
  refuse_to_overwrite(directory / "lib/liblull.a",
                      [](const std::string& archive) { return archive.contains("lull_halide_"); });
  const bool is_library = fs::exists(listing) && !fs::is_empty(listing);
  for (const auto& file : shipped) {
    refuse_to_overwrite(file.first,
                        [&](const std::string& text) { return is_library || text == file.second; });
  }
}

}  // namespace

void emit_library(LibraryRequest request) {
  std::vector<Target>& targets = request.targets;
  order_targets(targets);
  const Toolchain toolchain(request.compiler.empty() ? targets[0].default_compiler()
                                                     : request.compiler);
  const std::map<Path, std::string> shipped = shipped_files(request.directory);
  check_directory(request.directory, shipped);
  fs::create_directories(request.directory / "lib");  // a bad path should fail before the long part

  request.schedules.name_unused(targets);
  std::ranges::sort(request.kernels, {}, [](const CatalogEntry& entry) { return entry.key.id(); });
  std::vector<BuiltKernel> kernels;
  std::vector<Cached> objects;
  for (const CatalogEntry& entry : request.kernels) {
    for (std::size_t target = 0; target < targets.size(); ++target) {
      if (!entry.exists_on(targets[target])) continue;
      kernels.push_back({&entry, target, request.schedules.find(entry, targets[target])});
      objects.push_back(toolchain.kernel(entry, targets[target], {kernels.back().schedule.knobs}));
    }
  }
  if (kernels.empty())
    throw std::invalid_argument("none of those kernels exists for those targets; see lull list");
  for (const auto& [name, text] : registry_sources(kernels, targets))
    objects.push_back(toolchain.source(name, text));
  for (const Path& file : runtime_files(".cpp")) {
    const std::string name = file.parent_path().filename().string() + '_' + file.stem().string();
    objects.push_back(toolchain.source(name, read_file(file)));
  }
  make(objects);
  mark_stale(kernels, objects, targets);

  const Path archive = temporary_beside(cache_directory() / "liblull.a");
  harness::Command command{toolchain.archiver(), "qcsD", archive};
  for (const Cached& object : objects) command.push_back(object.path);
  harness::run_command(command);
  const std::string contents = read_file(archive);
  fs::remove(archive);

  replace_file(request.directory / "lib/liblull.a", contents);
  for (const auto& [file, text] : shipped) replace_file(file, text);
  replace_file(request.directory / "manifest.json", manifest(kernels, targets));

  const auto tuned = std::ranges::count_if(
      kernels, [](const BuiltKernel& kernel) { return kernel.schedule.origin != "default"; });
  fmt::print("{}: {} kernels, {} of them tuned, {:.1f} MB\n",
             (request.directory / "lib/liblull.a").string(), kernels.size(), tuned,
             static_cast<double>(contents.size()) / 1e6);
}

}  // namespace lull::emit
