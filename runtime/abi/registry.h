// What `lull generate` put into this library. The definitions are generated.
#pragma once

#include <span>

#include "abi/arguments.h"

namespace lull::detail {

/// The parameters of an activation.
struct Signature {
  std::uint8_t parameters = 0;
  std::uint8_t trainable = 0;  // a bit for each that has a gradient
  std::uint8_t drawn = 0;      // a bit for each that is random, element by element
};
static_assert(kMaxParameters <= 8, "a Signature has one byte of bits for the parameters");

/// How messages name a parameter.
struct ParameterName {
  const char* value = "parameter";
  const char* gradient = "parameter's gradient";
};

struct BuiltActivation {
  std::uint32_t hash;  // of its name
  Signature signature;
  std::array<ParameterName, kMaxParameters> names;
};

/// The knobs that the runtime's planners read, under their own names. docs/tuning.md describes
/// them. Those that a kernel's schedule lacks have these values.
struct PlanKnobs {
  int rows = 1, panels = 1;  // a product's register tile, which its code has too
  int block_rows = 32, block_tiles = 4, by_columns = 0;
  int l2_divisor = 4;
  int cublas = 0;

  LULL_FIELDS(rows, panels, block_rows, block_tiles, by_columns, l2_divisor, cublas)

  /// From a map of all of a schedule's knobs.
  template <class Schedule>
  static PlanKnobs among(const Schedule& schedule) {
    PlanKnobs knobs;
    for_each_field(knobs, [&](std::string_view name, int& value) {
      const auto found = schedule.find(typename Schedule::key_type(name));
      if (found != schedule.end()) value = found->second;
    });
    return knobs;
  }
};

struct Kernel {
  std::uint64_t id;  // KernelName::id
  KernelFunction function;
  std::uint8_t target;         // an index into built_targets()
  std::uint32_t cpu_features;  // beyond its target's
  PlanKnobs knobs;
  const char* name;
  const char* schedule;
  const char* origin;
};

struct BuiltTarget {
  const char* name;
  std::uint32_t cpu_features;
};

/// Best first.
std::span<const BuiltTarget> built_targets();

std::span<const BuiltActivation> built_activations();

/// Sorted by id, then by target.
using KernelTable = std::span<const Kernel>;

/// The kernels of an Op or a Helper. Each table is an object file of its own, so that an
/// application links only the operations that it calls.
template <auto owner>
KernelTable kernels_of();

}  // namespace lull::detail
