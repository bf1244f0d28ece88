#include "cuda/driver.h"

#include <new>

namespace lull::detail {

void report_cuda_error(const char* function, int result) {
  constexpr int kOutOfMemory = 2;
  if (result == kOutOfMemory) throw std::bad_alloc();
  const char* text = "an unknown error";
  const SharedLibrary driver("the CUDA driver", {"libcuda.so.1"});
  const char* known = nullptr;
  if (reinterpret_cast<int (*)(int, const char**)>(driver.symbol("cuGetErrorString"))(result,
                                                                                      &known) == 0)
    text = known;
  fail(std::string_view(function) == "cuInit" ? Code::no_device : Code::failed, function,
       " failed: ", text, " (", result, ")");
}

const CudaDriver& CudaDriver::get() {
  static const CudaDriver driver;
  [[maybe_unused]] static const bool is_initialised = (driver.init(0), true);
  return driver;
}

CudaDriver::Residence CudaDriver::residence_of(const void* data) const {
  constexpr std::array kAttributes{
      2, 9, 8};  // CU_POINTER_ATTRIBUTE_: MEMORY_TYPE, DEVICE_ORDINAL, IS_MANAGED
  Residence residence;
  std::array<void*, 3> results{&residence.memory_type, &residence.device, &residence.is_managed};
  // It fails only once the driver has shut down, and then all that is left is host memory.
  pointer_attributes.unchecked(kAttributes.size(), kAttributes.data(), results.data(), data);
  return residence;
}

std::shared_ptr<void> allocate_on_cuda(std::size_t bytes) {
  const CudaDriver& driver = CudaDriver::get();
  const OutsideCapture outside;
  void* context = nullptr;
  void* data = nullptr;
  driver.current_context(&context);
  driver.allocate(&data, std::max<std::size_t>(bytes, 1));
  return {data, [&driver, context](void* address) mutable {
            // This fails once the driver has shut down, and then the memory is gone already.
            if (driver.push_context.unchecked(context) != 0) return;
            const OutsideCapture still_outside;
            driver.free.unchecked(address);
            driver.pop_context.unchecked(&context);
          }};
}

}  // namespace lull::detail
