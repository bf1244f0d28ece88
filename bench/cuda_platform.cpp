#include "platform.h"
#include "support/gpu.h"

namespace lull::bench {

namespace gpu = harness::gpu;

Platform open_platform(const std::string& /*target*/) {
  if (const auto absence = gpu::absence()) throw std::runtime_error("no GPU: " + *absence);
  return {"cuda", gpu::name() + ", beside cuBLASLt through PyTorch", harness::Memory::cuda, {1}};
}

Context make_context(const Platform& /*platform*/, int /*threads*/) { return gpu::context(); }

Contender timed(std::string name, std::vector<std::function<void()>> bodies) {
  // The bodies own memory that the graph uses.
  return {std::move(name),
          [timer = gpu::timer(bodies), bodies](std::int64_t calls) { return timer(calls); }};
}

std::vector<Contender> linked_peers(const Row& /*row*/) { return {}; }

/// Only memory is probed, so a large product's share of its limit says little.
std::vector<Contender> limit_probes(const Row& row, const Platform& /*platform*/) {
  const std::size_t half = row.bytes() / 2;
  const auto body = [half, from = gpu::allocate(half), to = gpu::allocate(half)] {
    gpu::copy(to.get(), from.get(), half);
  };
  return {scaled(timed("memcpy", {body}), 1.0 / static_cast<double>(row.copies.size()))};
}

double limit_from(const std::map<std::string, double>& seconds) { return seconds.at("memcpy"); }

}  // namespace lull::bench
