#pragma once

#include "runner/trial.h"

namespace lull::autotune {

/// One HTML page that needs no other file, and runs no script.
std::string report_on(const std::vector<Trial>& trials);

/// Whether report_on wrote this text.
bool is_report(const std::string& text);

}  // namespace lull::autotune
