#include "workloads/dry_run.h"

#include "core/context_state.h"
#include "reference/problem.h"
#include "support/host_device.h"
#include "workloads/sample_calls.h"

namespace lull::harness {
namespace {

/// Takes the decisions that a GPU would and runs nothing.
class IdleDevice : public HostDevice {
 public:
  explicit IdleDevice(bool has_cublas) : has_cublas_(has_cublas) {}

 private:
  [[nodiscard]] std::string_view target() const override { return "cuda"; }
  void copy(const detail::Matrix& /*from*/, const detail::Matrix& /*to*/) override {}
  void* load(std::string_view /*source*/) override { return nullptr; }
  void launch(const detail::Launch& /*launch*/) override {}
  bool can_multiply(const detail::Multiplication& /*product*/) override { return has_cublas_; }

  bool has_cublas_;
};

}  // namespace

std::optional<UsedKernels> dry_run(Call call, const Platform& platform, bool is_unfused) {
  using enum Platform::Kind;
  if (platform.kind != cpu && call.type_of_weights() != call.dtype) return std::nullopt;
  Context context =
      platform.kind == cpu
          ? Context()
          : detail::device_context(std::make_unique<IdleDevice>(platform.kind == gpu_with_cublas));
  call.memory = Memory::untouched;

  UsedKernels used;
  std::map<std::uint64_t, detail::Kernel> found;
  context.state()->substitute = [&](const KernelName& name) -> const detail::Kernel* {
    const std::optional<detail::PlanKnobs> knobs = platform.find(name);
    if (!knobs) return nullptr;
    detail::Kernel& kernel = found[name.id()];
    kernel.name = used.try_emplace(name.text()).first->first.c_str();
    kernel.knobs = *knobs;
    return &kernel;
  };
  bool is_running = false;
  context.state()->intercept = [&](const detail::Kernel& kernel,
                                   std::span<const std::byte> arguments) {
    if (auto& first = used.at(kernel.name); is_running && first.empty())
      first.assign(arguments.begin(), arguments.end());
  };

  for (const auto& problem : make_steps(call, is_unfused)) {
    is_running = false;
    Status status = problem->prepare(context);
    is_running = true;
    if (status) status = problem->run(context);
    if (status.code() == Code::not_built) return std::nullopt;
    succeed(status);
  }
  return used;
}

std::optional<Call> random_call_for(const KernelName& kernel, const Platform& platform,
                                    std::mt19937_64& random, std::string_view activation) {
  constexpr int kMostDraws = 3000;
  const std::vector<Call> forms = calls_around(kernel, activation);
  for (int draw = 0; draw < kMostDraws; ++draw) {
    Call call =
        with_random_operands(forms[random() % forms.size()], kernel.shape_class.text, random);
    const std::optional<UsedKernels> used = dry_run(call, platform);
    if (used && used->contains(kernel.text())) return call;
  }
  return std::nullopt;
}

}  // namespace lull::harness
