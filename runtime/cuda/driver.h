// The part of CUDA's driver API that Lull uses. It is declared here because the emitted library
// must build without the toolkit. Handles and device addresses are all pointer-sized.
#pragma once

#include <memory>

#include "cuda/shared_library.h"

namespace lull::detail {

[[noreturn]] void report_cuda_error(const char* function, int result);

struct CudaDriver {
  template <class... Parameter>
  using Function = Checked<report_cuda_error, Parameter...>;

  /// Loads and initialises the driver on first use.
  static const CudaDriver& get();

  /// CUDA_MEMCPY2D
  struct Copy {
    struct End {
      std::size_t x, y;
      int memory_type;
      const void *host, *device, *array;
      std::size_t pitch;
    };
    End from, to;
    std::size_t row_bytes, rows;
  };
  static constexpr int kDeviceMemory = 2;  // CU_MEMORYTYPE_DEVICE

  struct Residence {
    int memory_type = 0, device = 0;
    unsigned is_managed = 0;
  };
  [[nodiscard]] Residence residence_of(const void* data) const;

  SharedLibrary library{"the CUDA driver (12.0 or newer)", {"libcuda.so.1"}};
  Function<unsigned> init{library, "cuInit"};
  Function<void**> current_context{library, "cuCtxGetCurrent"};
  Function<void*, void**> context_of_stream{library, "cuStreamGetCtx"};
  Function<void**, int> retain_primary_context{library, "cuDevicePrimaryCtxRetain"};
  Function<void*> push_context{library, "cuCtxPushCurrent_v2"};
  Function<void**> pop_context{library, "cuCtxPopCurrent_v2"};
  Function<int*> current_device{library, "cuCtxGetDevice"};
  Function<unsigned, const int*, void**, const void*> pointer_attributes{library,
                                                                         "cuPointerGetAttributes"};
  Function<int*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};
  Function<void**, std::size_t> allocate{library, "cuMemAlloc_v2"};
  Function<void*> free{library, "cuMemFree_v2"};
  Function<const Copy*, void*> copy{library, "cuMemcpy2DAsync_v2"};
  Function<void**, const void*, void*, void*, unsigned, void*, void*, unsigned> load{
      library, "cuLibraryLoadData"};
  Function<void**, void*, const char*> find_kernel{library, "cuLibraryGetKernel"};
  Function<void**, void*> kernel_in_context{library, "cuKernelGetFunction"};
  Function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
           void**, void**>
      launch{library, "cuLaunchKernel"};
};

/// Lets this thread allocate and load, which a stream capture would otherwise forbid.
class OutsideCapture {
 public:
  OutsideCapture() { driver_.exchange_capture_mode.unchecked(&mode_); }
  OutsideCapture(const OutsideCapture&) = delete;
  OutsideCapture& operator=(const OutsideCapture&) = delete;
  ~OutsideCapture() { driver_.exchange_capture_mode.unchecked(&mode_); }

 private:
  const CudaDriver& driver_ = CudaDriver::get();
  int mode_ = 2;  // CU_STREAM_CAPTURE_MODE_RELAXED
};

/// Memory in the current CUDA context. It may be freed from any thread.
std::shared_ptr<void> allocate_on_cuda(std::size_t bytes);

}  // namespace lull::detail
