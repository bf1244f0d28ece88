#pragma once

#include "emit/objects.h"

namespace lull::emit {

struct LibraryRequest {
  std::vector<generators::Target> targets;
  std::vector<generators::CatalogEntry> kernels;
  TunedSchedules schedules;
  std::string compiler;  // empty for the targets' default
  Path directory;
};

/// Writes lib/liblull.a, the headers, the CMake and pkg-config files and a manifest.
void emit_library(LibraryRequest request);

}  // namespace lull::emit
