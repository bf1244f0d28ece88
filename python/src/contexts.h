#pragma once

#include <c10/core/Device.h>
#include <lull/context.h>

namespace lull::pytorch {

/// The calling thread's context, on PyTorch's threads or on the device's current stream. `draws`
/// says that the call takes a fresh seed.
Context& context_for(c10::Device device, bool draws);

}  // namespace lull::pytorch
