#pragma once

#include "support/files.h"

namespace lull::emit {

using harness::data_path;
using harness::Path;
using harness::program_path;
using harness::read_file;
using harness::refuse_to_overwrite;
using harness::replace_file;
using harness::temporary_beside;

/// Where compiled objects are kept: $XDG_CACHE_HOME/lull or ~/.cache/lull. Safe to delete.
Path cache_directory();

/// Lull's folder under the one that an XDG `variable` names, or else under `in_home`.
Path user_directory(const char* variable, const Path& in_home);

/// The 64-bit FNV-1a hash in hexadecimal. Files store it, so every build has to get the same.
std::string fingerprint(std::string_view text);

}  // namespace lull::emit
