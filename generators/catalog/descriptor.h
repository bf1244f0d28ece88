// What a family of kernels tells the catalog. Each has a folder, where family.cpp holds this.
#pragma once

#include "activations/list.h"
#include "catalog/knobs.h"
#include "pipeline/output.h"

namespace lull::generators {

/// How the paths of source files start, within generators/.
using Folders = std::vector<std::string_view>;

/// One kernel.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  virtual ~Descriptor() = default;

  [[nodiscard]] virtual detail::KernelName name() const = 0;
  /// That of the call's tensors, or f32 for a kernel that does not depend on it.
  [[nodiscard]] virtual DType dtype() const = 0;

  /// Its own sources, beside those that all kernels have. An edit elsewhere does not recompile it.
  [[nodiscard]] virtual Folders folders() const = 0;

  /// Its knobs, with their defaults and constraints.
  [[nodiscard]] virtual Space space(const Halide::Target& /*target*/) const { return {}; }

  /// Defines the algorithm and, unless `knobs` is null, schedules it.
  virtual Output build(Operands& operands, const Halide::Target& target,
                       const Knobs* knobs) const = 0;

  /// The others are helpers, which serve every activation and are named for the identity.
  [[nodiscard]] virtual bool has_activation() const { return false; }
  [[nodiscard]] virtual bool has_one_schedule_for_all_activations() const { return false; }
  /// Whether it is only for CPUs that multiply pairs of bf16.
  [[nodiscard]] virtual bool is_for_pairs() const { return false; }
  /// Whether the default library does without it.
  [[nodiscard]] virtual bool is_rare() const { return false; }
};

/// A descriptor with one of the keys of runtime/abi.
template <class Key, class Base = Descriptor>
class Keyed : public Base {
 public:
  explicit Keyed(const Key& own) : key(own) {}

  [[nodiscard]] detail::KernelName name() const final { return key.name(); }
  [[nodiscard]] DType dtype() const final {
    if constexpr (requires { key.dtype; }) return key.dtype;
    return DType::f32;
  }

  const Key key;
};

enum class Backends : std::uint8_t { cpu, gpu, both };

struct Row {
  std::shared_ptr<const Descriptor> kernel;
  Backends backends;
};
using Rows = std::vector<Row>;

template <class Kind, class Key>
void add(Rows& rows, const Key& key, Backends backends) {
  rows.push_back({std::make_shared<Kind>(key), backends});
}

/// Calls visit(pass, activation, dtype) for each that a call can ask for.
template <class Visit>
void for_each_activated(const Visit& visit) {
  for (const Pass pass : detail::values_of<Pass>()) {
    for (const Activation& activation : activations()) {
      if (pass == Pass::backward_parameters && activation.signature.trainable == 0) continue;
      for (const DType dtype : detail::values_of<DType>()) visit(pass, activation, dtype);
    }
  }
}

// Each adds its rows of the table.
void add_elementwise_family(Rows& rows);
void add_product_family(Rows& rows);
void add_staging_family(Rows& rows);
void add_norm_family(Rows& rows);
void add_sum_family(Rows& rows);

}  // namespace lull::generators
