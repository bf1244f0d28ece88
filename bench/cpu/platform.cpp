#include "platform.h"
#include "lull/openmp.h"
#include "onednn_peer.h"
#include "support/process.h"

namespace lull::bench {

Platform open_platform(const std::string& target) {
  Platform platform{target.empty() ? std::string(Context().targets().at(0)) : target,
                    "",
                    harness::Memory::host,
                    {1}};
  // Matrix units that Lull does not use stay off for the peers, unless the user says otherwise.
  setenv("ONEDNN_MAX_CPU_ISA", platform.target == "avx2" ? "AVX2" : "AVX512_CORE_FP16",
         /*overwrite=*/0);
  platform.description = harness::cpu_model() + ", beside " + onednn_version();
  if (harness::core_count() > 1) platform.threads.push_back(harness::core_count());
  return platform;
}

Context make_context(const Platform& platform, int threads) {
  Context context(openmp(threads));
  succeed(context.limit_target(platform.target));
  return context;
}

Contender timed(std::string name, std::vector<std::function<void()>> bodies) {
  return {std::move(name),
          [bodies = std::move(bodies), next = std::size_t{0}](std::int64_t calls) mutable {
            const harness::Stopwatch watch;
            for (std::int64_t i = 0; i < calls; ++i) {
              bodies[next]();
              next = next + 1 == bodies.size() ? 0 : next + 1;
            }
            return watch.seconds();
          }};
}

std::vector<Contender> linked_peers(const Row& row) { return onednn_peers(row); }

}  // namespace lull::bench
