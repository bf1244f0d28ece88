// Object files, cached by everything that goes into them.
#pragma once

#include <functional>
#include <set>

#include "catalog/compile.h"
#include "emit/tuned.h"
#include "support/timing.h"

namespace lull::emit {

using generators::Recipe;

/// A file in the cache, and how to make it under another name.
struct Cached {
  std::string label;
  Path path;
  std::function<void(const Path& temporary)> make;

  /// Whether the file is there, and still has the checksum that `store` left beside it.
  [[nodiscard]] bool is_sound() const;
  void store() const;
};

/// Makes those that are missing or damaged, in child processes on all cores. Returns why each that
/// failed did.
std::map<Path, std::string> try_to_make(const std::vector<Cached>& files, bool show_progress,
                                        double seconds_each = 300,
                                        const harness::Deadline& deadline = {});

/// The same, but throws if any fails.
void make(const std::vector<Cached>& files);

/// A C++ compiler and the binutils that belong to it.
class Toolchain {
 public:
  explicit Toolchain(std::string compiler);

  [[nodiscard]] const std::string& compiler() const { return compiler_; }
  [[nodiscard]] const std::string& archiver() const { return archiver_; }

  [[nodiscard]] Cached kernel(const generators::CatalogEntry& entry,
                              const generators::Target& target, const Recipe& recipe) const;

  /// The same kernel as a shared library, for the tuner's runner to load.
  [[nodiscard]] Cached loadable_kernel(const generators::CatalogEntry& entry,
                                       const generators::Target& target,
                                       const Recipe& recipe) const;

  /// C++ source that may include the runtime's headers.
  [[nodiscard]] Cached source(const std::string& name, const std::string& text) const;

 private:
  std::string compiler_, archiver_, objcopy_;
  std::string environment_;  // the compiler's version and the runtime's headers
};

/// The runtime's sources or headers.
std::set<Path> runtime_files(std::string_view extension);

/// Covers Halide, its options for LLVM, the kernel's own activation, and its family's sources.
std::string source_fingerprint(const generators::CatalogEntry& entry,
                               const generators::Target& target);

/// The same for all kernels.
std::string source_fingerprint();

/// Of the machine code in a cached kernel. It stays the same through edits that change no
/// instruction.
std::string code_hash(const Path& object_or_library);

std::string symbol_name(const generators::CatalogEntry& entry, const generators::Target& target);

}  // namespace lull::emit
