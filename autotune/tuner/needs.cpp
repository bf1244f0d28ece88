#include "tuner/needs.h"

namespace lull::autotune {

harness::Platform platform_of(const generators::Target& target, std::uint32_t cpu_features) {
  using Kind = harness::Platform::Kind;
  return {target.is_gpu() ? Kind::gpu_with_cublas : Kind::cpu,
          [=](const detail::KernelName& name) -> std::optional<detail::PlanKnobs> {
            const CatalogEntry* kernel = generators::find_kernel(name);
            if (kernel == nullptr || !kernel->exists_on(target) ||
                (kernel->cpu_features & ~cpu_features) != 0)
              return std::nullopt;
            return detail::PlanKnobs{.cublas = 1};
          }};
}

harness::UsedKernels kernels_used_by(const Call& call, const harness::Platform& platform,
                                     bool is_unfused) {
  if (auto used = harness::dry_run(call, platform, is_unfused)) return *std::move(used);
  throw std::runtime_error("the target has no kernels for " + call.describe());
}

}  // namespace lull::autotune
