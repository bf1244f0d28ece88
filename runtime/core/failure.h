// Inside the library a bad call throws, and the entry point turns that into a Status.
#pragma once

#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "abi/names.h"
#include "lull/status.h"

namespace lull::detail {

/// The longest sum that a call may ask for.
constexpr std::int64_t kMaxReduction = INT32_MAX;

struct Failure : std::runtime_error {
  Failure(Code kind, const std::string& message) : std::runtime_error(message), code(kind) {}
  Code code;
};

inline void append(std::string& text, std::string_view part) { text += part; }
inline void append(std::string& text, std::int64_t number) { text += std::to_string(number); }
inline void append(std::string& text, std::floating_point auto number) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}
inline void append(std::string& text, DType dtype) { text += name_of(dtype); }
inline void append(std::string& text, const Shape& shape) {
  text += '[';
  for (int axis = 0; axis < shape.rank(); ++axis) {
    text += (axis == 0 ? "" : ", ") + std::to_string(shape[axis]);
  }
  text += ']';
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Code code, const Parts&... parts) {
  std::string message;
  (append(message, parts), ...);
  throw Failure(code, message);
}

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) [[unlikely]] {
    fail(Code::invalid_argument, parts...);
  }
}

}  // namespace lull::detail
