// fma() counts on LLVM to join its lanes into one instruction. These tests see that it does.
#include "tuner/assembly.h"

#include <gtest/gtest.h>

#include <regex>

namespace lull::test {
namespace {

class Assembly : public testing::TestWithParam<std::string> {};

// With the default schedules. The tuner may accept a spill, where it has measured a gain.
TEST_P(Assembly, HotLoopsUseFullWidthFmasAndNeitherLibmNorTheStack) {
  const generators::Target target = generators::find_target(GetParam());
  for (const char* name :
       {"activate.forward.swish.f32.rows.general", "activate.forward.random_sleep.f32.rows.general",
        "activate.forward.hesitation.f32.columns.general",
        "gate.backward.hesitation.f32.columns.general",
        "layer_norm.backward.swish.f32.columns.general",
        "group_norm.forward.hesitation.f32.rows.general",
        "softmax.moments.identity.f32.rows.general", "product.forward.identity.f32.packed.general",
        "product.forward.identity.f32.out_in.few_rows", "gate.forward.swish.bf16.rows.general"}) {
    const generators::CatalogEntry& kernel = generators::find_kernel(name);
    const generators::Knobs knobs = kernel.space(target).defaults();
    const std::string assembly = autotune::listing_of(kernel, target, knobs);
    EXPECT_FALSE(std::regex_search(
        assembly, std::regex(R"(\t(callq?|bl)\t(exp|sin|cos|fma|rint|round|nearbyint)f?\b)")))
        << name;
    const autotune::Loop hot = autotune::hot_loop(autotune::loops_in(assembly, target.name));
    EXPECT_GE(hot.wide_fmas, kernel.key.type == DType::f32 ? 8 : 6) << name;
    EXPECT_EQ(hot.narrow_fmas, 0) << name;
    // Random sleep's four vectors on AVX-512 spill a little, and are a fifth faster than two.
    const bool may_spill =
        kernel.key.activation == Hesitation::kRandomName && target.name == "avx512";
    EXPECT_LE(hot.spills, may_spill ? 4 : 0) << name;
  }
}

TEST_P(Assembly, ATileTooLargeForTheRegistersShowsAsSpills) {
  const generators::Target target = generators::find_target(GetParam());
  const generators::CatalogEntry& kernel =
      generators::find_kernel("product.forward.identity.f32.packed.general");
  generators::Knobs knobs{{"rows", 10}, {"panels", 4}};
  knobs.merge(kernel.space(target).defaults());
  const auto loops = autotune::loops_in(autotune::listing_of(kernel, target, knobs), target.name);
  EXPECT_GT(autotune::hot_loop(loops).spills, 0);
}

INSTANTIATE_TEST_SUITE_P(, Assembly, testing::Values("avx512", "avx2", "neon"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace lull::test
