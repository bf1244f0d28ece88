// The table of kernels. The emitter and the tuner walk it. This header needs no Halide.
#pragma once

#include <memory>

#include "abi/names.h"
#include "abi/registry.h"
#include "catalog/knobs.h"
#include "catalog/targets.h"

namespace lull::generators {

class Descriptor;

struct CatalogEntry {
  [[nodiscard]] bool exists_on(const Target& target) const;

  /// Its schedules on that target.
  [[nodiscard]] Space space(const Target& target) const;

  /// The name under which its schedule is tuned and stored. f16 shares bf16's, and where all
  /// activations share one, "*" takes the activation's place.
  [[nodiscard]] std::string schedule_name() const;

  /// Whether a change to that source file can change it. The path is within generators/.
  [[nodiscard]] bool is_made_from(const Target& target, std::string_view file) const;

  detail::KernelName key;
  std::string name;
  bool has_activation;  // the others are helpers
  bool is_default;      // in the library unless --kernels or --workload says otherwise
  bool on_cpu, on_gpu;
  std::uint32_t cpu_features;  // beyond its target's
  std::shared_ptr<const Descriptor> descriptor;
};

const std::vector<CatalogEntry>& catalog();

/// Null if there is none.
const CatalogEntry* find_kernel(const detail::KernelName& key);

/// Throws std::invalid_argument if there is none of that name.
const CatalogEntry& find_kernel(std::string_view name);

}  // namespace lull::generators
