// A CPU's limits for a row, measured in the same run as the row.
#include <sys/mman.h>

#include <cstring>

#include "platform.h"
#include "support/machine_limits.h"

namespace lull::bench {
namespace {

/// Reads half of the compulsory bytes and writes the other half.
Contender copy_probe(const std::string& name, const Row& row, harness::Copy copy) {
  const auto share = static_cast<std::int64_t>(row.bytes() / 2 / row.threads / 64 * 64);
  const auto make = [&] { return harness::Array({}, {row.threads * share / 4}, DType::f32, 0); };
  const auto body = [copy, share, threads = row.threads, from = make(), to = make()] {
    harness::copy_shares(copy, threads, to.bytes().data(), from.bytes().data(), share);
  };
  return scaled(timed(name, {body}), 1.0 / static_cast<double>(row.copies.size()));
}

/// Reads the compulsory bytes, which is all that a product of few rows has to wait for.
Contender read_probe(const Row& row, harness::Copy read) {
  const auto share = static_cast<std::int64_t>(row.bytes() / row.threads / 64 * 64);
  harness::Array from({.memory = harness::Memory::untouched}, {row.threads * share / 4}, DType::f32,
                      0);
  madvise(from.bytes().data(), from.bytes().size(), MADV_HUGEPAGE);  // as packed weights are
  from.poison();
  const auto body = [read, share, threads = row.threads, from] {
    harness::copy_shares(read, threads, from.bytes().data(), from.bytes().data(), share);
  };
  return scaled(timed("read loop", {body}), 1.0 / static_cast<double>(row.copies.size()));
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
    harness::succeed(problem->run(*context));
  };
  return scaled(timed("activation", {body}), elements / (kRows * kColumns) / row.threads);
}

bool multiplies_pairs(const Row& row, const Platform& platform) {
  bool does = false;
  Context context = make_context(platform, 1);
  context.observe([&](const KernelChoice& kernel) {
    does |= detail::KernelName::parse(kernel.name).value().form == detail::RightLayout::paired;
  });
  harness::succeed(row.copies.front()->run(context));
  return does;
}

}  // namespace

std::vector<Contender> limit_probes(const Row& row, const Platform& platform) {
  std::vector<Contender> probes{
      copy_probe("copy loop", row, harness::vector_copy(platform.target)),
      copy_probe("memcpy", row, [](void* to, const void* from, std::size_t bytes) {
        std::memcpy(to, from, bytes);
      })};
  const Call& call = row.problem().call;
  if (!call.is_product()) return probes;

  constexpr std::int64_t kSample = 192 << 17;
  const int products = detail::sides_of(call.op) * (call.phase == Phase::backward ? 2 : 1);
  auto needed = static_cast<double>(products * call.shape[0] * call.shape[1] * call.shape[2]);
  if (call.phase != Phase::backward) {
    probes.push_back(read_probe(row, harness::vector_read(platform.target)));
    if (multiplies_pairs(row, platform))
      needed /= 2;  // the dot instruction does two in the time of one
  }
  const auto body = [target = platform.target, threads = row.threads] {
    harness::multiply_add(target, threads, kSample);
  };
  probes.push_back(scaled(timed("fma", {body}), needed / kSample / row.threads));
  probes.push_back(activation_probe(row, platform));
  return probes;
}

double limit_from(const std::map<std::string, double>& seconds) {
  double memory = std::min(seconds.at("copy loop"), seconds.at("memcpy"));
  if (seconds.contains("read loop")) memory = std::min(memory, seconds.at("read loop"));
  return seconds.contains("fma") ? std::max(memory, seconds.at("fma") + seconds.at("activation"))
                                 : memory;
}

}  // namespace lull::bench
