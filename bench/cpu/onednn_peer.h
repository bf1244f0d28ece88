#pragma once

#include "contender.h"

namespace lull::bench {

/// oneDNN with post-ops and as separate primitives. It has no sine, so only Swish rows get any.
/// Throws if a result differs from Lull's.
std::vector<Contender> onednn_peers(const Row& row);

std::string onednn_version();

}  // namespace lull::bench
