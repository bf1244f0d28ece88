// Memory for large results on a CPU. malloc returns such blocks to the system, and faulting their
// pages in again takes several times as long as most kernels do.
#pragma once

#include <c10/core/Allocator.h>

namespace lull::pytorch {

c10::Allocator* allocator_for(std::size_t bytes);

/// Whether freed results are kept for later ones. Turning it off frees those that are kept.
void set_pooling(bool is_on);

}  // namespace lull::pytorch
