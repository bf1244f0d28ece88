// What Lull can generate for. This header needs no Halide.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lull::generators {

struct Target {
  std::string name;    // "avx2", or the Halide target string as given
  std::string halide;  // the Halide target string
  std::string system;  // architecture, bits and OS, such as "x86-64-linux"
  std::uint32_t cpu_features = 0;

  [[nodiscard]] bool is_gpu() const;
  [[nodiscard]] bool runs_here() const;

  /// The target whose tuned schedules it uses.
  [[nodiscard]] std::string schedules_name() const { return name.substr(0, name.find("-on-")); }

  /// $CXX or c++ for this machine's system, else Debian's name for the cross compiler.
  [[nodiscard]] std::string default_compiler() const;
};

/// The named targets, best first for each system.
const std::vector<Target>& known_targets();

/// `name` is "host", a known target or a Halide target string. Throws std::invalid_argument.
Target find_target(const std::string& name);

}  // namespace lull::generators
