// Object files, cached by everything that goes into them.
#pragma once

#include <functional>

#include "emit/tuned.h"

namespace lull::emit {

/// A file in the cache, and how to make it under another name.
struct Cached {
  std::string label;
  Path path;
  std::function<void(const Path& temporary)> make;
};

/// Makes those that are missing, in child processes on all cores. Returns why each that failed did.
std::map<Path, std::string> try_to_make(const std::vector<Cached>& files, bool show_progress);

/// The same, but throws if any fails.
void make(const std::vector<Cached>& files);

/// A C++ compiler and the binutils that belong to it.
class Toolchain {
 public:
  explicit Toolchain(std::string compiler);

  [[nodiscard]] const std::string& compiler() const { return compiler_; }
  [[nodiscard]] const std::string& archiver() const { return archiver_; }

  [[nodiscard]] Cached kernel(const generators::CatalogEntry& entry,
                              const generators::Target& target, const Knobs& knobs) const;

  /// The same kernel as a shared library, for the tuner's runner to load.
  [[nodiscard]] Cached loadable_kernel(const generators::CatalogEntry& entry,
                                       const generators::Target& target, const Knobs& knobs) const;

  /// C++ source that may include the runtime's headers.
  [[nodiscard]] Cached source(const std::string& name, const std::string& text) const;

 private:
  std::string compiler_, archiver_, objcopy_;
  std::string environment_;  // the compiler's version and the runtime's headers
};

std::string symbol_name(const generators::CatalogEntry& entry, const generators::Target& target);

}  // namespace lull::emit
