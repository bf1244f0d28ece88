// The activations in float64, straight from their definitions, with the bounds that Lull promises.
// Nothing here is shared with generators/.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "approx.h"
#include "lull/activations.h"

namespace lull::harness {

using ParameterValues = std::array<double, ActivationView::kMaxParameters>;

struct Point {
  Approx value, slope;
  std::array<Approx, ActivationView::kMaxParameters> parameter_slopes{};
};

struct ReferenceParameter {
  std::string_view name;
  double usual;      // its value in calls with constants
  double low, high;  // where random values come from
};

struct Reference {
  std::string_view name;
  std::vector<ReferenceParameter> parameters;
  int trainable;
  Point (*at)(double x, const ParameterValues& parameters);

  /// At an x that is itself uncertain.
  [[nodiscard]] Point near(const Approx& x, const ParameterValues& parameters) const;
};

const std::vector<Reference>& references();

/// Throws std::invalid_argument for an unknown name.
const Reference& reference_for(std::string_view name);

}  // namespace lull::harness
