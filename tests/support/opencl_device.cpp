// Runs the GPU schedules on the CPU, through PoCL. That checks the schedules, and neither the PTX
// nor the speed. PoCL's kernels can use any host pointer, so guard pages work too.
#include <cstring>

#include "cuda/shared_library.h"
#include "support/host_device.h"
#include "support/targets.h"

namespace lull::test {
namespace {

[[noreturn]] void report(const char* function, int result) {
  detail::fail(Code::failed, function, " failed with ", result);
}

class Pocl {
 public:
  static Pocl& get() {
    static Pocl pocl;
    return pocl;
  }

  void* build(std::string_view source) {
    const std::string text(source);
    const char* start = text.c_str();
    void* program = create("clCreateProgramWithSource", context_, 1U, &start, nullptr);
    call("clBuildProgram", program, 1U, &device_, "-w -cl-fp32-correctly-rounded-divide-sqrt",
         nullptr, nullptr);
    return program;
  }

  void run(const detail::Launch& launch) {
    void* kernel = create("clCreateKernel", launch.module, launch.entry);
    unsigned index = 0;
    for (void* argument : launch.arguments) {
      if (launch.is_buffer[index] != 0) {
        call("clSetKernelArgSVMPointer", kernel, index, *static_cast<void**>(argument));
      } else {
        call("clSetKernelArg", kernel, index, launch.sizes[index], argument);
      }
      ++index;
    }
    call("clSetKernelArg", kernel, index, std::size_t{std::max(launch.shared_bytes, 1U)}, nullptr);
    std::array<std::size_t, 3> all{}, group{};
    for (int axis = 0; axis < 3; ++axis)
      all[axis] = launch.blocks[axis] * (group[axis] = launch.threads[axis]);
    call("clEnqueueNDRangeKernel", queue_, kernel, 3U, nullptr, all.data(), group.data(), 0U,
         nullptr, nullptr);
    call("clFinish", queue_);
    call("clReleaseKernel", kernel);
  }

 private:
  Pocl() {
    // By default PoCL compiles a kernel again for each size of block.
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*overwrite=*/0);
    std::array<void*, 16> platforms{};
    unsigned count = 0;
    call("clGetPlatformIDs", static_cast<unsigned>(platforms.size()), platforms.data(), &count);
    const auto pocl =
        std::ranges::find_if(platforms.begin(), platforms.begin() + count, [&](void* platform) {
          std::array<char, 256> name{};
          call("clGetPlatformInfo", platform, 0x0902U /* CL_PLATFORM_NAME */, name.size(),
               name.data(), nullptr);
          return std::string_view(name.data()) == "Portable Computing Language";
        });
    if (pocl == platforms.begin() + count)
      detail::fail(Code::no_device, "OpenCL has no PoCL platform");
    call("clGetDeviceIDs", *pocl, std::uint64_t{2} /* CL_DEVICE_TYPE_CPU */, 1U, &device_, nullptr);
    context_ = create("clCreateContext", nullptr, 1U, &device_, nullptr, nullptr);
    queue_ = create("clCreateCommandQueueWithProperties", context_, device_, nullptr);
  }

  template <class... Argument>
  void call(const char* function, Argument... arguments) const {
    detail::Checked<report, Argument...>(library_, function)(arguments...);
  }

  template <class... Argument>
  void* create(const char* function, Argument... arguments) const {
    int result = 0;
    void* made = reinterpret_cast<void* (*)(Argument..., int*)>(library_.symbol(function))(
        arguments..., &result);
    if (result != 0) report(function, result);
    return made;
  }

  detail::SharedLibrary library_{"OpenCL (Debian's pocl-opencl-icd)", {"libOpenCL.so.1"}};
  void *device_ = nullptr, *context_ = nullptr, *queue_ = nullptr;
};

class OpenClDevice : public harness::HostDevice {
  [[nodiscard]] std::string_view target() const override { return "opencl"; }
  void* load(std::string_view source) override { return pocl_.build(source); }
  void launch(const detail::Launch& launch) override { pocl_.run(launch); }

  void copy(const detail::Matrix& from, const detail::Matrix& to) override {
    for (std::int64_t row = 0; row < from.rows; ++row)
      std::memcpy(to.at(row, 0), from.at(row, 0), from.width * size_of(from.dtype));
  }

  Pocl& pocl_ = Pocl::get();
};

}  // namespace

Context opencl_context() { return detail::device_context(std::make_unique<OpenClDevice>()); }

}  // namespace lull::test
