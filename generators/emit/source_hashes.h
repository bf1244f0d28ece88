#pragma once

#include <initializer_list>
#include <string_view>

namespace lull::emit {

struct SourceHash {
  std::string_view file, hash;
};

/// Of the sources that kernels are made from. The build writes the definition.
extern const std::initializer_list<SourceHash> kSourceHashes;

}  // namespace lull::emit
