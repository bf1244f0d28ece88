#pragma once

#include <cstdint>
#include <string>
#include <utility>

namespace lull {

enum class Code : std::uint8_t {
  ok,
  invalid_argument,  // the outputs are untouched
  not_built,         // the library has no kernel for this call on this machine; likewise
  no_device,         // there is no CUDA driver, device or cuBLASLt; likewise
  out_of_memory,
  failed,  // the caller's threads or the device reported an error
};

/// The result of a call: true on success.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  explicit operator bool() const { return code_ == Code::ok; }
  [[nodiscard]] Code code() const { return code_; }
  [[nodiscard]] const char* message() const { return message_.c_str(); }

 private:
  Code code_ = Code::ok;
  std::string message_;
};

}  // namespace lull
