#pragma once

#include <cstddef>
#include <cstdint>

namespace lull {

/// How values are stored. Arithmetic is always f32 or wider.
enum class DType : std::uint8_t { f32, bf16, f16 };

constexpr std::size_t size_of(DType type) { return type == DType::f32 ? 4 : 2; }

}  // namespace lull
