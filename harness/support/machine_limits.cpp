#include "support/machine_limits.h"

#include <array>
#include <cstring>

#include "reference/array.h"
#include "support/timing.h"

namespace lull::harness {
namespace {

using Float4 [[gnu::vector_size(16)]] = float;
using Float8 [[gnu::vector_size(32)]] = float;
using Float16 [[gnu::vector_size(64)]] = float;

template <class Vector>
struct Simd {
  static constexpr int kLanes = sizeof(Vector) / sizeof(float);
  static constexpr int kChains = 12;  // enough to hide the latency, few enough for 16 registers

  [[gnu::always_inline]] static void multiply_add(std::int64_t count) {
    volatile float seed = 0.5F;
    const Vector factor = Vector{} + seed;
    std::array<Vector, kChains> sums;
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = Vector{} + seed;
    for (std::int64_t done = 0; done < count; done += std::int64_t{kChains} * kLanes) {
#pragma GCC unroll 12
      for (Vector& sum : sums) sum = sum * factor + factor;
    }
#pragma GCC unroll 12
    for (const Vector& sum : sums) seed = sum[0] + sum[kLanes - 1];
  }

  [[gnu::always_inline]] static void copy(void* to, const void* from, std::size_t bytes) {
    for (std::size_t i = 0; i < bytes / sizeof(Vector); ++i) {
      static_cast<volatile Vector*>(to)[i] = static_cast<const Vector*>(from)[i];
    }
  }

  /// In several streams, since one alone does not keep the memory busy.
  [[gnu::always_inline]] static void read(void* /*to*/, const void* from, std::size_t bytes) {
    constexpr std::size_t kStreams = 4;
    const std::size_t length = bytes / sizeof(Vector) / kStreams;
    for (std::size_t i = 0; i < length; ++i) {
#pragma GCC unroll 4
      for (std::size_t stream = 0; stream < kStreams; ++stream) {
        [[maybe_unused]] const Vector value =
            static_cast<const volatile Vector*>(from)[stream * length + i];
      }
    }
  }
};

struct Loops {
  void (*multiply_add)(std::int64_t);
  Copy copy, read;
};

#ifdef __x86_64__
[[gnu::target("avx512f")]] void multiply_add_512(std::int64_t count) {
  Simd<Float16>::multiply_add(count);
}
[[gnu::target("avx2,fma")]] void multiply_add_256(std::int64_t count) {
  Simd<Float8>::multiply_add(count);
}
[[gnu::target("avx512f")]] void copy_512(void* to, const void* from, std::size_t bytes) {
  Simd<Float16>::copy(to, from, bytes);
}
[[gnu::target("avx2")]] void copy_256(void* to, const void* from, std::size_t bytes) {
  Simd<Float8>::copy(to, from, bytes);
}
[[gnu::target("avx512f")]] void read_512(void* to, const void* from, std::size_t bytes) {
  Simd<Float16>::read(to, from, bytes);
}
[[gnu::target("avx2")]] void read_256(void* to, const void* from, std::size_t bytes) {
  Simd<Float8>::read(to, from, bytes);
}
#endif

Loops loops_for([[maybe_unused]] std::string_view target) {
#ifdef __x86_64__
  if (target == "avx512") return {multiply_add_512, copy_512, read_512};
  if (target == "avx2") return {multiply_add_256, copy_256, read_256};
#endif
  return {
      [](std::int64_t count) { Simd<Float4>::multiply_add(count); },
      [](void* to, const void* from, std::size_t bytes) { Simd<Float4>::copy(to, from, bytes); },
      [](void* to, const void* from, std::size_t bytes) { Simd<Float4>::read(to, from, bytes); }};
}

template <class Body>
void on_threads(int threads, const Body& body) {
  if (threads == 1) return body(0);
#pragma omp parallel for num_threads(threads)
  for (int thread = 0; thread < threads; ++thread) body(thread);
}

template <class Body>
double fastest_of_five(const Body& body) {
  double seconds = INFINITY;
  for (int i = 0; i < 5; ++i) {
    const Stopwatch watch;
    body();
    seconds = std::min(seconds, watch.seconds());
  }
  return seconds;
}

}  // namespace

void multiply_add(std::string_view target, int threads, std::int64_t count) {
  on_threads(threads, [&](int /*thread*/) { loops_for(target).multiply_add(count); });
}

Copy vector_copy(std::string_view target) { return loops_for(target).copy; }
Copy vector_read(std::string_view target) { return loops_for(target).read; }

void copy_shares(Copy copy, int threads, std::byte* to, const std::byte* from, std::size_t share) {
  on_threads(threads, [&](int i) { copy(to + i * share, from + i * share, share); });
}

Limits measure_limits(std::string_view target, int threads) {
  constexpr std::int64_t kCount = 192 << 19;
  const std::int64_t share = (64 << 20) / threads / 64 * 64;
  const Array from({}, {threads * share / 4}, DType::f32, 0), to({}, from.shape(), DType::f32, 0);
  const auto copying = [&](Copy copy) {
    return fastest_of_five(
        [&] { copy_shares(copy, threads, to.bytes().data(), from.bytes().data(), share); });
  };
  const double moving =
      std::min(copying(vector_copy(target)),
               copying([](void* a, const void* b, std::size_t n) { std::memcpy(a, b, n); }));
  return {2.0 * kCount * threads / fastest_of_five([&] { multiply_add(target, threads, kCount); }),
          2.0 * static_cast<double>(share * threads) / moving};
}

}  // namespace lull::harness
