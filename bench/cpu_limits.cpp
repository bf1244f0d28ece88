// A CPU's limits for a row, measured in the same run as the row.
#include <cstring>

#include "platform.h"

namespace lull::bench {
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
};

struct Loops {
  void (*multiply_add)(std::int64_t);
  void (*copy)(void*, const void*, std::size_t);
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
#endif

Loops loops_for([[maybe_unused]] std::string_view target) {
#ifdef __x86_64__
  if (target == "avx512") return {multiply_add_512, copy_512};
  if (target == "avx2") return {multiply_add_256, copy_256};
#endif
  return {
      [](std::int64_t count) { Simd<Float4>::multiply_add(count); },
      [](void* to, const void* from, std::size_t bytes) { Simd<Float4>::copy(to, from, bytes); }};
}

template <class Body>
void on_threads(int threads, const Body& body) {
  if (threads == 1) return body(0);
#pragma omp parallel for num_threads(threads)
  for (int thread = 0; thread < threads; ++thread) body(thread);
}

/// Reads half of the compulsory bytes and writes the other half.
Contender copy_probe(const std::string& name, const Row& row,
                     const std::function<void(void*, const void*, std::size_t)>& copy) {
  const auto share = static_cast<std::int64_t>(row.bytes() / 2 / row.threads / 64 * 64);
  const auto make = [&] { return harness::Array({}, {row.threads * share / 4}, DType::f32, 0); };
  const auto body = [copy, share, threads = row.threads, from = make(), to = make()] {
    on_threads(threads, [&](int i) {
      copy(to.bytes().data() + i * share, from.bytes().data() + i * share, share);
    });
  };
  return scaled(timed(name, {body}), 1.0 / static_cast<double>(row.copies.size()));
}

/// Lull's own elementwise kernel, on a tile that stays in the first-level cache.
Contender activation_probe(const Row& row, const Platform& platform) {
  constexpr std::int64_t kRows = 16, kColumns = 128;
  Call call = row.problem().call;
  const auto elements = static_cast<double>(call.shape[0] * call.shape[2]);
  call.op = call.op == Op::linear ? Op::activate : Op::gate;
  call.shape = {kRows, kColumns};
  const auto context = std::make_shared<Context>(make_context(platform, 1));
  const auto body = [context, problem = std::shared_ptr(Problem::make(call))] {
    (void)problem->run(*context);
  };
  return scaled(timed("activation", {body}), elements / (kRows * kColumns) / row.threads);
}

}  // namespace

std::vector<Contender> limit_probes(const Row& row, const Platform& platform) {
  const Loops loops = loops_for(platform.target);
  std::vector<Contender> probes{copy_probe("copy loop", row, loops.copy),
                                copy_probe("memcpy", row, std::memcpy)};
  const Call& call = row.problem().call;
  if (!call.is_product()) return probes;

  constexpr std::int64_t kSample = 192 << 17;
  const int products = detail::sides_of(call.op) * (call.phase == Phase::backward ? 2 : 1);
  const auto needed = static_cast<double>(products * call.shape[0] * call.shape[1] * call.shape[2]);
  const auto body = [loops, threads = row.threads] {
    on_threads(threads, [&](int) { loops.multiply_add(kSample); });
  };
  probes.push_back(scaled(timed("fma", {body}), needed / kSample / row.threads));
  probes.push_back(activation_probe(row, platform));
  return probes;
}

double limit_from(const std::map<std::string, double>& seconds) {
  const double memory = std::min(seconds.at("copy loop"), seconds.at("memcpy"));
  return seconds.contains("fma") ? std::max(memory, seconds.at("fma") + seconds.at("activation"))
                                 : memory;
}

}  // namespace lull::bench
