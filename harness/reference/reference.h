// The activations in float64, straight from their definitions, with the bounds that Lull promises.
// Nothing here is shared with generators/.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "abi/registry.h"
#include "lull/activations.h"
#include "reference/approx.h"

namespace lull::harness {

using ParameterValues = std::array<double, ActivationView::kMaxParameters>;

struct Point {
  Approx value, slope;
  std::array<Approx, ActivationView::kMaxParameters> parameter_slopes{};
};

enum class Role : std::uint8_t { trainable, fixed, drawn };

struct ReferenceParameter {
  std::string name;
  double usual;      // its value in calls with constants
  double low, high;  // where random values come from
  Role role = Role::trainable;
};

struct Reference {
  std::string name;
  std::vector<ReferenceParameter> parameters;
  std::function<Point(double x, const ParameterValues& parameters)> at;

  [[nodiscard]] detail::Signature signature() const;

  /// At an x that is itself uncertain.
  [[nodiscard]] Point near(const Approx& x, const ParameterValues& parameters) const;
};

/// The plain activations, and then their chains.
const std::vector<Reference>& references();

/// Random sleep's phase for the element at `position`, as docs/maths.md defines it.
double random_phase(std::uint64_t seed, std::uint64_t position);

/// Throws std::invalid_argument for an unknown name.
const Reference& reference_for(std::string_view name);

}  // namespace lull::harness
