#include "support/targets.h"

#include <thread>

#include "abi/cpu_features.h"
#include "support/kernel_tables.h"

namespace lull::test {

Threads fresh_threads(int count) {
  return {count, [](int jobs, Job job) {
            std::vector<std::jthread> threads;
            for (int index = jobs - 1; index >= 0; --index) threads.emplace_back(job, index);
          }};
}

FlushingSubnormals::FlushingSubnormals() {
  std::fegetenv(&before_);
  std::fenv_t mode = before_;
#ifdef __x86_64__
  mode.__mxcsr |= 0x8040U;  // results, and operands
#elif __aarch64__
  mode.__fpcr |= 1U << 24U;
#endif
  std::fesetenv(&mode);
}

std::vector<detail::Kernel> kernels_for(std::string_view target) {
  std::vector<detail::Kernel> kernels;
  for (const auto table : harness::all_kernel_tables()) {
    std::ranges::copy_if(table(), std::back_inserter(kernels), [&](const detail::Kernel& kernel) {
      return detail::built_targets()[kernel.target].name == target;
    });
  }
  return kernels;
}

harness::Platform platform_for(std::string_view target) {
  std::map<std::uint64_t, detail::PlanKnobs> knobs;
  for (const detail::Kernel& kernel : kernels_for(target)) {
    if (detail::cpu_has(kernel.cpu_features)) knobs[kernel.id] = kernel.knobs;
  }
  using enum harness::Platform::Kind;
  return {target == "cuda"     ? gpu_with_cublas
          : target == "opencl" ? gpu
                               : cpu,
          [knobs](const KernelName& name) {
            const auto found = knobs.find(name.id());
            return found == knobs.end() ? std::nullopt : std::optional(found->second);
          }};
}

std::vector<std::string_view> built_targets() {
  std::vector<std::string_view> names;
  for (const detail::BuiltTarget& target : detail::built_targets()) names.emplace_back(target.name);
  return names;
}

void OnEachTarget::SetUp() {
  try {
    context = make_context();
  } catch (const std::runtime_error& error) {
    GTEST_SKIP() << error.what();
  }
  if (std::ranges::count(context.targets(), GetParam()) == 0)
    GTEST_SKIP() << "this CPU cannot run " << GetParam();
}

Context OnEachTarget::make_context(int threads) {
  if (GetParam() == "cuda") return harness::gpu::context();
  if (GetParam() == "opencl") return opencl_context();
  Context made(fresh_threads(threads));
  EXPECT_TRUE(bool(made.limit_target(GetParam())));
  return made;
}

std::unique_ptr<Problem> OnEachTarget::make(Call call) {
  if (GetParam() == "cuda") call.memory = harness::Memory::cuda;
  if (GetParam() == "opencl") call.memory = harness::Memory::opencl;
  return Problem::make(call);
}

std::span<float> OnEachTarget::floats(const std::vector<float>& values) {
  const std::size_t bytes = values.size() * sizeof(float);
  memory_.push_back(GetParam() == "cuda" ? harness::gpu::allocate_managed(bytes)
                                         : detail::allocate_on_host(bytes));
  const std::span copy(static_cast<float*>(memory_.back().get()), values.size());
  std::ranges::copy(values, copy.begin());
  return copy;
}

bool OnEachTarget::done(const Status& status) {
  EXPECT_TRUE(bool(status)) << status.message();
  if (GetParam() == "cuda") harness::gpu::wait();
  return bool(status);
}

void OnEachTarget::expect_right(Problem& problem, double effort) {
  const std::size_t before = harness::digest(problem.inputs);
  EXPECT_EQ(problem.verify(context, effort), std::nullopt) << problem.call.describe();
  EXPECT_EQ(harness::digest(problem.inputs), before)
      << "an input changed in " << problem.call.describe();
}

std::string identifier(std::string_view text) {
  std::string name(text);
  std::ranges::replace(name, '-', '_');
  return name;
}

std::vector<Call> every_operation(const std::string& activation) {
  std::vector<Call> calls;
  for (const Op op : detail::values_of<Op>()) {
    for (const Phase phase : {Phase::training, Phase::backward}) {
      Call call{.op = op,
                .phase = phase,
                .activation = activation,
                .shape = {is_norm(op) ? 5 : 37, 301, 83},
                .parameters = ParameterKind::per_channel,
                .parameter_gradients = true,
                .bias = true,
                .guard_pages = true};
      calls.push_back(call);
      if (is_norm(op) && !has_images(op)) continue;
      if (call.is_product()) {
        call.weights = RightLayout::packed;
      } else {
        call.layout = Layout::channels_first;
      }
      calls.push_back(call);
    }
  }
  return calls;
}

}  // namespace lull::test
