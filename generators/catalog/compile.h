// From a row of the catalog to its object file. This header needs no Halide.
#pragma once

#include <filesystem>

#include "catalog/catalog.h"

namespace lull::generators {

enum class Artifact : std::uint8_t { object, assembly, loop_nest };

constexpr auto kAutoschedulers = std::to_array({"Adams2019", "Mullapudi2016", "Li2018"});

/// The extents of each buffer of a call, and the value of each 32-bit number, by name.
using Sizes = std::map<std::string, std::vector<int>>;

/// Those in a kernel's struct of arguments.
Sizes sizes_in(const CatalogEntry& kernel, const Target& target,
               std::span<const std::byte> arguments);

/// One of kAutoschedulers, for one call.
struct Autoschedule {
  std::string name;
  int threads;
  Sizes sizes;
};

/// How to schedule a kernel: by its knobs, unless there is an autoscheduler.
struct Recipe {
  Knobs knobs;
  std::optional<Autoschedule> autoschedule{};

  [[nodiscard]] std::string text() const;
};

void compile(const CatalogEntry& kernel, const Target& target, const Recipe& recipe,
             const std::string& symbol, Artifact artifact, const std::filesystem::path& file);

}  // namespace lull::generators
