// Runs the same calls on device pointers. It needs no CUDA header, and no toolkit to link.
#pragma once

#include "lull/context.h"

struct CUstream_st;

namespace lull {

struct CudaOptions {
  /// A cudaStream_t or CUstream. Calls are queued on it and do not wait for it.
  CUstream_st* stream = nullptr;
  /// Lets cuBLASLt round the operands of f32 products to TF32's 11 bits.
  bool allow_tf32 = false;
};

/// A context for the calling thread's current device. If CUDA is missing, its calls say so.
/// Its scratch memory is on the device, so it must outlive any graph that captured its calls.
Context cuda_context(const CudaOptions& options = {}) noexcept;

}  // namespace lull
