// Tuned schedules on disk. docs/formats.md describes the files.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "catalog/catalog.h"
#include "catalog/targets.h"
#include "emit/cache.h"

namespace lull::emit {

using generators::Knobs;

/// What a schedule compiled to when it won.
struct Code {
  std::string kernel, hash;
};

/// The winners of one machine.
struct TunedFile {
  static constexpr int kFormat = 1;

  std::string machine;
  std::map<std::string, std::map<std::string, Knobs>> targets{};  // by target, then schedule name
  std::map<std::string, std::map<std::string, Code>> code{};
  Path source{};  // where it was read from

  static TunedFile read(const Path& file);
  void write(const Path& file) const;
};

/// This CPU's model, as a file name.
std::string machine_name();

/// Where winners go by default: the checkout's own folder, or for an installed command the user's,
/// which the next install leaves alone.
Path winners_directory();

struct Schedule {
  Knobs knobs;
  std::string origin;
  Code code{};                // empty if unknown
  bool is_preferred = false;  // from the files that the user named
};

/// Looks schedules up: in the user's files, then for this CPU model, then for any machine with the
/// same target, measured before estimated, and else the default.
class TunedSchedules {
 public:
  /// `preferred` is a file or a folder of them. What no kernel can ever use is named on stderr: an
  /// unknown target or kernel, or a JSON file of another kind in a folder.
  explicit TunedSchedules(const std::optional<Path>& preferred = std::nullopt);

  /// The same with a folder that need not exist yet.
  static TunedSchedules with_folder(const Path& folder) {
    return TunedSchedules(exists(folder) ? std::optional(folder) : std::nullopt);
  }

  /// Names a stored schedule on stderr if it no longer fits its kernel, and passes over it.
  [[nodiscard]] Schedule find(const generators::CatalogEntry& kernel,
                              const generators::Target& target) const;

  /// Says so on stderr if the preferred files have no schedule for any of the targets.
  void name_unused(const std::vector<generators::Target>& targets) const;

 private:
  void add(const Path& source);

  std::vector<TunedFile> files_;
  std::optional<Path> preferred_;
  std::size_t preferred_files_ = 0;  // they come first
};

}  // namespace lull::emit
