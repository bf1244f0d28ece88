#pragma once

#include "activations/activation.h"

namespace lull::generators {

/// The plain ones, and then their chains. Any two but the identity make a chain, if a kernel has
/// room for their parameters.
const std::vector<Activation>& activations();

const Activation& activation_named(std::string_view name);

}  // namespace lull::generators
