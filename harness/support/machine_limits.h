// Loops that run at a CPU's limits.
#pragma once

#include <cstdint>
#include <string_view>

namespace lull::harness {

/// On the widest vectors of `target`, with `threads` threads doing that much each.
void multiply_add(std::string_view target, int threads, std::int64_t count);

using Copy = void (*)(void* to, const void* from, std::size_t bytes);
Copy vector_copy(std::string_view target);
/// Half a copy: it writes nothing.
Copy vector_read(std::string_view target);

/// Each thread copies its own `share` of bytes.
void copy_shares(Copy copy, int threads, std::byte* to, const std::byte* from, std::size_t share);

/// For each second.
struct Limits {
  double flops = 0;
  double bytes = 0;  // read and written, beyond the caches
};

Limits measure_limits(std::string_view target, int threads);

}  // namespace lull::harness
