#include <gmock/gmock.h>

#include "support/files.h"
#include "support/targets.h"
#include "workloads/workloads.h"

namespace lull::test {
namespace {

std::vector<harness::Workload> as_workloads(const std::string& text) {
  const harness::Path file =
      harness::temporary_beside(harness::Path(testing::TempDir()) / "recorded.csv");
  harness::replace_file(file, text);
  auto rows = harness::read_workloads(file);
  remove(file);
  return rows;
}

std::set<std::string_view> kernels_of(Context& context, const Call& call) {
  const auto problem = Problem::make(call);
  EXPECT_TRUE(bool(problem->prepare(context)));
  std::set<std::string_view> used;
  context.observe([&](const KernelChoice& choice) {
    if (!choice.schedule.empty()) used.insert(choice.name);  // the others have nothing to tune
  });
  EXPECT_TRUE(bool(problem->run(context)));
  context.observe({});
  return used;
}

TEST(Recording, ARowStandsForACallWithTheSameKernels) {
  Context context;
  for (const char* activation : {"swish", "hesitation", "random_sleep"}) {
    for (Call call : every_operation(activation)) {
      for (const bool is_plain : {false, true}) {
        call.shape = {5, 12, 21};
        call.groups = 3;
        call.parameters = is_plain ? ParameterKind::constant : ParameterKind::per_channel;
        call.parameter_gradients = !is_plain;
        if (is_plain && call.phase == Phase::training) call.phase = Phase::forward;
        if (is_plain && call.weights == RightLayout::out_in) call.weights = RightLayout::in_out;

        context.start_recording();
        const auto used = kernels_of(context, call);
        const auto rows = as_workloads(context.stop_recording());
        ASSERT_EQ(rows.size(), 1) << call.describe();
        EXPECT_EQ(kernels_of(context, rows[0].call), used) << call.describe();
      }
    }
  }
}

TEST(Recording, KeepsRowStridesAndThreads) {
  Context context(fresh_threads(3));
  std::vector<float> x(2'000'000);
  context.start_recording();
  for (const std::int64_t stride : {10, 1'000'000}) {
    const Tensor rows = Tensor(x, {2, 3}).with_row_stride(stride);
    ASSERT_OK(layer_norm(context, {rows}, Swish{}, {rows}));
  }
  const std::string text = context.stop_recording();
  EXPECT_THAT(text, testing::HasSubstr(",999997,3,1\n"));
  const auto rows = as_workloads(text);
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].threads, 3);
  EXPECT_EQ(rows[0].call.row_padding, 7);
  EXPECT_EQ(rows[1].call.row_padding, 4096 + 999'997 % 4096);
}

TEST(Recording, CountsTheCallsThatSucceedAndFilesConcatenate) {
  Context context;
  std::vector<float> x(6);
  context.start_recording();
  for (int i = 0; i < 3; ++i) ASSERT_OK(softmax(context, {{x, {2, 3}}}, Swish{}, {{x, {2, 3}}}));
  ASSERT_OK(softmax(context, {{x, {0, 3}}}, Swish{}, {{x, {0, 3}}}));
  ASSERT_FALSE(softmax(context, {{x, {3, 2}}}, Swish{}, {}));
  const std::string text = context.stop_recording();
  EXPECT_THAT(text,
              testing::EndsWith(
                  "count\nsoftmax,2x3,,channels_last,swish,f32,forward,,,constant,no,,1,3\n"));
  EXPECT_THAT(as_workloads(text + text),
              testing::ElementsAre(testing::Field(&harness::Workload::count, 3), testing::_));

  ASSERT_OK(softmax(context, {{x, {2, 3}}}, Swish{}, {{x, {2, 3}}}));
  EXPECT_THAT(context.stop_recording(), testing::EndsWith("count\n"));
}

}  // namespace
}  // namespace lull::test
