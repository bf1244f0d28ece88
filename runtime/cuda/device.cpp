#include <pthread.h>

#include <optional>

#include "core/failure.h"
#include "cuda/cublas.h"
#include "cuda/driver.h"
#include "lull/cuda.h"

namespace lull {
namespace detail {
namespace {

void refuse_device_memory(const char* name, const void* data) {
  const auto [memory_type, device, is_managed] = CudaDriver::get().residence_of(data);
  require(memory_type != CudaDriver::kDeviceMemory || is_managed != 0, name,
          ": expected host memory for a CPU context, got memory of CUDA device ", device);
}

/// A forked child cannot use the driver, so its CPU calls must not ask it.
void check_host_pointers_from_now_on() {
  [[maybe_unused]] static const int once = [] {
    Device::check_host_pointer = refuse_device_memory;
    return pthread_atfork(nullptr, nullptr, [] { Device::check_host_pointer = nullptr; });
  }();
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const CudaOptions& options) : options_(options) {}

  [[nodiscard]] std::string_view target() const override { return "cuda"; }

  void enter() override {
    driver_ = &CudaDriver::get();
    check_host_pointers_from_now_on();
    void* current = nullptr;
    driver_->current_context(&current);
    void* context = context_for(current);
    here_ = &contexts_[context];
    if (context != current) {
      driver_->push_context(context);
      has_pushed_ = true;
    }
    driver_->current_device(&ordinal_);
    last_context_ = context;
  }

  void leave() noexcept override {
    if (here_ != nullptr) here_->scratch.give_back_all();
    void* popped = nullptr;
    if (std::exchange(has_pushed_, false)) driver_->pop_context.unchecked(&popped);
  }

  void check(const char* name, const void* data) override {
    const auto [memory_type, device, is_managed] = driver_->residence_of(data);
    if (is_managed != 0) return;
    require(memory_type == CudaDriver::kDeviceMemory, name, ": expected memory of CUDA device ",
            ordinal_, ", got a host pointer");
    require(device == ordinal_, name, ": expected memory of the current CUDA device, ", ordinal_,
            ", got that of device ", device);
  }

  std::shared_ptr<void> allocate(std::size_t bytes) override { return allocate_on_cuda(bytes); }
  Scratch& scratch() override { return here_->scratch; }

  void release_scratch() override {
    here_ = nullptr;
    contexts_.clear();
  }

  void copy(const Matrix& from, const Matrix& to) override {
    const std::size_t element = size_of(from.dtype);
    const auto end = [&](const Matrix& matrix, std::int64_t row) {
      return CudaDriver::Copy::End{
          0,
          0,
          CudaDriver::kDeviceMemory,
          nullptr,
          matrix.at(row, 0),
          nullptr,
          std::clamp<std::int64_t>(matrix.stride, matrix.width, INT32_MAX / 4) * element};
    };
    // One copy takes only rows that do not overlap and are less than 2 GiB apart.
    const std::int64_t rows =
        from.stride >= from.width && from.stride <= INT32_MAX / 4 ? from.rows : 1;
    for (std::int64_t row = 0; row < from.rows; row += rows) {
      const CudaDriver::Copy copy{end(from, row), end(to, row), from.width * element,
                                  static_cast<std::size_t>(rows)};
      driver_->copy(&copy, options_.stream);
    }
  }

  // A library belongs to no context, and it has no register cap, unlike Halide's own loader.
  void* load(std::string_view source) override {
    const OutsideCapture outside;
    void* library = nullptr;
    driver_->load(&library, std::string(source).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    return library;
  }

  void launch(const Launch& launch) override {
    void*& function = here_->functions[launch.entry];
    if (function == nullptr) {
      const OutsideCapture outside;
      void* kernel = nullptr;
      driver_->find_kernel(&kernel, launch.module, launch.entry);
      driver_->kernel_in_context(&function, kernel);
    }
    const auto& [blocks, threads] = std::pair(launch.blocks, launch.threads);
    driver_->launch(function, blocks[0], blocks[1], blocks[2], threads[0], threads[1], threads[2],
                    launch.shared_bytes, options_.stream, launch.arguments.data(), nullptr);
  }

  bool can_multiply(const Multiplication& product) override {
    const OutsideCapture outside;
    if (!here_->cublas) here_->cublas.emplace(options_.allow_tf32);
    return here_->cublas->can_multiply(product);
  }

  void multiply(const Multiplication& product) override {
    here_->cublas->multiply(product, options_.stream);
  }

 private:
  struct PerContext {
    Scratch scratch{allocate_on_cuda};
    std::map<const char*, void*>
        functions;  // by the address of the name, which is in the kernel's object
    std::optional<Cublas> cublas;
  };

  /// The stream's context, else the thread's. A thread that has not used CUDA yet has none, and
  /// gets that of the last call or, like CUDA's runtime, that of device 0.
  void* context_for(void* current) const {
    constexpr std::uintptr_t kLastDefaultStream =
        2;  // null, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD
    void* context = current != nullptr ? current : last_context_;
    if (reinterpret_cast<std::uintptr_t>(options_.stream) > kLastDefaultStream) {
      driver_->context_of_stream(options_.stream, &context);
    } else if (context == nullptr) {
      driver_->retain_primary_context(&context, 0);
    }
    return context;
  }

  CudaOptions options_;
  const CudaDriver* driver_ = nullptr;
  std::map<void*, PerContext> contexts_;
  PerContext* here_ = nullptr;
  void* last_context_ = nullptr;
  int ordinal_ = 0;
  bool has_pushed_ = false;
};

}  // namespace
}  // namespace detail

Context cuda_context(const CudaOptions& options) noexcept try {
  return detail::device_context(std::make_unique<detail::CudaDevice>(options));
} catch (const std::bad_alloc&) {
  return detail::device_context(nullptr);
}

}  // namespace lull
