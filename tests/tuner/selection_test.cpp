// A library has all that its calls need, and little else.
#include "cli/selection.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "cli/patterns.h"
#include "support/scratch_folder.h"
#include "tuner/needs.h"
#include "workloads/sample_calls.h"

namespace lull::test {
namespace {

using generators::CatalogEntry;
using generators::find_target;

std::set<std::string> names_of(const std::vector<CatalogEntry>& kernels) {
  std::set<std::string> names;
  for (const CatalogEntry& kernel : kernels) names.insert(kernel.name);
  return names;
}

harness::Platform limited_to(const std::set<std::string>& names, const harness::Platform& whole) {
  return {whole.kind, [=](const detail::KernelName& name) {
            return names.contains(name.text()) ? whole.find(name) : std::nullopt;
          }};
}

class Selection : public ScratchFolder {
 protected:
  std::mt19937_64 random{1};
  const std::vector<generators::Target> targets{find_target("avx512"), find_target("avx2"),
                                                find_target("cuda")};
};

TEST_F(Selection, AnyCallThatUsesAChosenKernelFindsTheRest) {
  int tried = 0;
  while (tried < 150) {
    const CatalogEntry& kernel = generators::catalog()[random() % generators::catalog().size()];
    const generators::Target& target = targets[random() % targets.size()];
    if (!kernel.has_activation || !kernel.exists_on(target) ||
        (!kernel.is_default && random() % 16 != 0))
      continue;
    const harness::Platform whole = autotune::platform_of(target);
    const harness::Platform library =
        limited_to(names_of(autotune::select_kernels({kernel.name})), whole);
    for (int i = 0; i < 10; ++i) {
      harness::Call call = harness::random_call_for(kernel.key, whole, random).value();
      // Without the parameters' gradients, the call would be one for another kernel.
      if (i % 2 == 1 && !call.parameter_gradients) call.omitted = random() % 256;
      EXPECT_TRUE(harness::dry_run(call, library))
          << kernel.name << " on " << target.name << ": " << call.describe();
    }
    ++tried;
  }
}

TEST_F(Selection, TheDefaultLibraryIsWhole) {
  const std::set<std::string> names = names_of(autotune::select_kernels({"default"}));
  for (const generators::Target& target : targets) {
    const harness::Platform library = limited_to(names, autotune::platform_of(target));
    for (const CatalogEntry* kernel : autotune::kernels_matching("default")) {
      if (!kernel->has_activation || !kernel->exists_on(target)) continue;
      const harness::Call form = harness::calls_around(kernel->key).front();
      const harness::Call call =
          harness::with_random_operands(form, kernel->key.shape_class.text, random);
      EXPECT_TRUE(harness::dry_run(call, library)) << target.name << ": " << call.describe();
    }
  }
}

TEST_F(Selection, AWorkloadGetsExactlyItsKernels) {
  const auto rows = harness::read_workloads(
      write("w.csv",
            "op,shape,activation,pass,weights\ngated_linear,1x576x1536,swish,forward,out_in\n"
            "rms_norm,7x576,snake_then_sigmoid,forward,\n"));
  EXPECT_THAT(
      names_of(autotune::select_kernels({}, rows, {find_target("avx2")})),
      testing::UnorderedElementsAre("product.forward.identity.f32.out_in.one_row",
                                    "gated_linear.forward.swish.f32.columns.general",
                                    "rms_norm.moments.identity.f32.rows.general",
                                    "rms_norm.statistics.identity.f32.columns.general",
                                    "rms_norm.forward.snake_then_sigmoid.f32.columns.general"));
}

TEST_F(Selection, NearMissesGetASuggestion) {
  for (const auto& [typed, meant] : {std::pair("silu", "swish"),
                                     {"SwiGLU", "gated_linear"},
                                     {"rmsnorm.bf16", "rms_norm"},
                                     {"matmul", "linear"},
                                     {"gate.hestation", "hesitation"},
                                     {"bfloat16", "bf16"},
                                     {"fp32", "f32"}}) {
    EXPECT_THAT([pattern = typed] { autotune::select_kernels({pattern}); },
                testing::ThrowsMessage<std::invalid_argument>(
                    testing::EndsWith(fmt::format("Did you mean {}?", meant))));
  }
  EXPECT_THAT(
      [] { autotune::select_kernels({"convolution"}); },
      testing::ThrowsMessage<std::invalid_argument>(testing::Not(testing::HasSubstr("Did you"))));
}

}  // namespace
}  // namespace lull::test
