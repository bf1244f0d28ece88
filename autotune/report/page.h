#pragma once

#include "trial.h"

namespace lull::autotune {

/// One HTML page that needs no other file, and runs no script.
std::string report_on(const std::vector<Trial>& trials);

}  // namespace lull::autotune
