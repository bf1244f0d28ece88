// One library with several x86 targets.
#include <gmock/gmock.h>

#include "support/targets.h"

namespace lull::test {
namespace {

TEST(Dispatch, OffersWhatTheCpuRunsBestFirst) {
  std::vector<std::string_view> expected, offered = Context().targets();
  if (__builtin_cpu_supports("avx512vl") != 0) expected.emplace_back("avx512");
  if (__builtin_cpu_supports("avx2") != 0) expected.emplace_back("avx2");
  expected.emplace_back("baseline");
  std::erase(offered, "avx512-on-avx2");
  EXPECT_EQ(offered, expected);
}

TEST(Dispatch, TakesTheBestTargetUpToTheCap) {
  Context context;
  std::set<std::string_view> used;
  context.observe([&](const KernelChoice& choice) { used.insert(choice.target); });
  const auto problem =
      Problem::make({.op = Op::layer_norm, .activation = "hesitation", .shape = {9, 77}});
  for (const std::string_view cap : context.targets()) {
    if (!used.empty()) ASSERT_OK(context.limit_target(cap));
    used.clear();
    EXPECT_EQ(problem->verify(context), std::nullopt);
    EXPECT_THAT(used, testing::ElementsAre(cap));
  }
}

}  // namespace
}  // namespace lull::test
