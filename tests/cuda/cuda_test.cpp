// What is particular to CUDA: streams, graphs, threads and errors.
#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "core/device.h"
#include "support/process.h"
#include "support/targets.h"

namespace lull::test {
namespace {

namespace gpu = harness::gpu;
using testing::HasSubstr;

TEST(NoCuda, IsAClearError) {
  if (!gpu::absence()) GTEST_SKIP() << "this machine has a GPU";
  Context context = cuda_context();
  float value = 1;
  const Status status = activate(context, {.x = {&value, {1}}}, Swish{}, {.y = {&value, {1}}});
  EXPECT_EQ(status.code(), Code::no_device);
  EXPECT_THAT(status.message(), testing::AnyOf(HasSubstr("the CUDA driver"), HasSubstr("cuInit")));
  EXPECT_EQ(value, 1);
}

class Cuda : public OnEachTarget {};

TEST_P(Cuda, AGraphReplaysOnNewInput) {
  const auto x = floats({1}), y = floats({0});
  const gpu::Graph graph(
      [&] { ASSERT_OK(activate(context, {.x = {x, {1}}}, Swish{}, {.y = {y, {1}}})); });
  EXPECT_EQ(y[0], 0) << "the call ran instead of being captured";
  x[0] = 2;
  EXPECT_GT(graph.time(1), 0);
  EXPECT_FLOAT_EQ(y[0], 1.761594F);
}

// Capture fails if a call synchronises or uses another stream.
TEST_P(Cuda, ColdCallsCanBeCapturedAndTheirScratchOutlivesLargerCalls) {
  for (Call call : every_operation()) {
    context = make_context();
    const auto problem = make(call);
    ASSERT_OK(problem->prepare(context));
    const gpu::Graph graph([&] { ASSERT_OK(problem->run(context)); });
    call.shape[0] *= 20;
    expect_right(*make(call), 1e4);
    EXPECT_GT(graph.time(1), 0);
    for (const auto& [name, array] : problem->outputs) array.download();
    EXPECT_EQ(problem->check(1e5), std::nullopt) << problem->call.describe();
  }
}

TEST_P(Cuda, WorksFromAThreadThatHasNeverUsedIt) {
  const auto x = floats({1, 1}), y = floats({0, 0});
  Context on_default_stream = cuda_context();
  for (Context* used : {&context, &on_default_stream}) {
    std::jthread([&] {
      ASSERT_OK(activate(*used, {.x = {x, {2}}}, Swish{}, {.y = {y, {2}}}));
    }).join();
    gpu::wait_for_device();
    EXPECT_FLOAT_EQ(std::exchange(y[1], 0), 0.7310586F);
  }
}

TEST_P(Cuda, MemoryOfTheWrongKindIsRefused) {
  float host = 7;
  const auto memory = gpu::allocate(sizeof(float));
  const Tensor on_host{&host, {1, 1}}, on_device{static_cast<float*>(memory.get()), {1, 1}};
  EXPECT_THAT(activate(context, {.x = on_device}, Swish{}, {.y = on_host}).message(),
              HasSubstr("y: expected memory of CUDA device 0, got a host pointer"));
  Context cpu;
  EXPECT_THAT(activate(cpu, {.x = on_device}, Swish{}, {.y = on_host}).message(),
              HasSubstr("x: expected host memory"));
  PackedWeight packed;
  ASSERT_TRUE(done(pack_weight(context, on_device, packed)));
  EXPECT_THAT(linear(cpu, {.x = on_host, .weight = packed}, Swish{}, {.y = on_host}).message(),
              HasSubstr("packed by a CPU context"));
  EXPECT_EQ(host, 7);
}

TEST_P(Cuda, CpuCallsInAForkedChildLeaveTheDriverAlone) {
  expect_right({.shape = {4}});
  ASSERT_NE(detail::Device::check_host_pointer.load(), nullptr);
  harness::Process child(
      [] { std::puts(detail::Device::check_host_pointer.load() == nullptr ? "alone" : "asks"); },
      /*with_errors=*/true);
  EXPECT_EQ(child.finish(60), "alone");
}

TEST_P(Cuda, Tf32IsUsedOnlyOnRequest) {
  const auto problem = make({.op = Op::linear, .activation = "identity", .shape = {512, 512, 512}});
  expect_right(*problem, 1e6);
  Context rough = cuda_context({.stream = gpu::stream(), .allow_tf32 = true});
  EXPECT_THAT(problem->verify(rough, 1e6), testing::Optional(HasSubstr(", not ")));
}

TEST_P(Cuda, EverySixteenBitValueSurvivesAndRoundsToNearestEven) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const auto problem =
        make({.op = Op::gate, .activation = "identity", .dtype = dtype, .shape = {1 << 16}});
    auto* bits = reinterpret_cast<std::uint16_t*>((*problem)["x"].bytes().data());
    std::iota(bits, bits + (1 << 16), 0);
    for (const double factor : {1.0, 1.5, 0.75}) {  // the last two make ties
      (*problem)["up"].fill(0, factor, factor);
      ASSERT_OK(problem->run_once(context));
      for (int i = 0; i < 1 << 16; ++i) {
        const double expected = harness::round_to(dtype, (*problem)["x"][i] * factor);
        ASSERT_THAT((*problem)["y"][i], testing::NanSensitiveDoubleEq(expected))
            << "bits " << i << " times " << factor;
      }
    }
  }
}

TEST_P(Cuda, RowsMayLieTwoToThe31Apart) {
  constexpr std::int64_t kStride = std::int64_t{1} << 31U;
  const auto memory = gpu::allocate((kStride + 64) * sizeof(float));
  auto* const far = static_cast<float*>(memory.get());
  const auto matrix = [&](std::int64_t column) {
    return Tensor(far + column, {2, 2}).with_row_stride(kStride);
  };
  const std::array<float, 4> x{1, 0, 0, 2};
  gpu::copy(far, x.data(), 8);
  gpu::copy(far + kStride, x.data() + 2, 8);
  ASSERT_OK(activate(context, {.x = matrix(0)}, Swish{}, {.y = matrix(2)}));
  ASSERT_OK(linear(context, {.x = matrix(0), .weight = matrix(0)}, Swish{}, {.y = matrix(4)}));
  std::array<float, 6> last_row{};
  gpu::copy(last_row.data(), far + kStride, sizeof(last_row));
  gpu::wait();
  EXPECT_THAT(last_row, testing::Pointwise(testing::FloatNear(1e-6),
                                           std::array{0.0, 2.0, 0.0, 1.761594, 0.0, 3.928055}));
}

ON_EACH_TARGET(Cuda);

}  // namespace
}  // namespace lull::test
