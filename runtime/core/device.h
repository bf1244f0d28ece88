#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "core/right_operand.h"
#include "core/scratch.h"
#include "lull/context.h"

namespace lull::detail {

/// y = left·right, for a library's matrix product.
struct Multiplication {
  Matrix left;
  bool transposes_left;
  RightOperand right;
  Matrix y;
  bool accumulates;
};

/// One launch of a GPU kernel, as Halide describes it.
struct Launch {
  void* module;
  const char* entry;
  std::array<unsigned, 3> blocks, threads;
  unsigned shared_bytes;
  std::span<void*> arguments;  // each points at a value; a buffer's value is its address
  const std::size_t* sizes;
  const std::int8_t* is_buffer;
};

/// What a context needs from a GPU. Its methods throw Failure.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// Set once the process has used a GPU through Lull. From then on CPU calls refuse its memory.
  static inline std::atomic<void (*)(const char* name, const void* data)> check_host_pointer =
      nullptr;

  /// The name of the library's target that it runs.
  [[nodiscard]] virtual std::string_view target() const = 0;

  // These two bracket each call.
  virtual void enter() {}
  virtual void leave() noexcept {}

  /// Refuses a pointer that kernels cannot use.
  virtual void check(const char* /*name*/, const void* /*data*/) {}

  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  virtual Scratch& scratch() = 0;
  virtual void release_scratch() { scratch().release(); }
  virtual void copy(const Matrix& from, const Matrix& to) = 0;

  /// Returns a handle that stays valid for the life of the process.
  virtual void* load(std::string_view source) = 0;
  virtual void launch(const Launch& launch) = 0;

  /// False, with nothing done, for operands that the library cannot take.
  virtual bool can_multiply(const Multiplication& /*product*/) { return false; }
  virtual void multiply(const Multiplication& /*product*/) {}
};

/// A context that runs on `device`, which is null if there was no memory for it.
Context device_context(std::unique_ptr<Device> device) noexcept;

}  // namespace lull::detail
