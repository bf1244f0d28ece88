#pragma once

#include "activations/activation.h"

namespace lull::generators {

/// The name is that in a key of the catalog.
const Activation& activation_named(std::string_view name);

}  // namespace lull::generators
