// Results depend on the inputs alone: not on threads, batch size, weight layout or the run.
#include <cstring>

#include "support/targets.h"

namespace lull::test {
namespace {

class SameBits : public OnEachTarget {
 protected:
  std::size_t bits_on(int threads, Problem& problem) {
    Context threaded = make_context(threads);
    for (auto& [name, array] : problem.outputs) array.poison();
    done(problem.run_once(threaded));
    return harness::digest(problem.outputs);
  }
};

TEST_P(SameBits, OnAnyNumberOfThreads) {
  for (Call call : every_operation()) {
    for (const auto& shape : {std::vector<std::int64_t>{300, 56, 444}, {1, 700, 1500}}) {
      call.shape = shape;
      if (is_norm(call.op)) call.shape[0] = std::min<std::int64_t>(shape[0], 13);
      call.groups = 4;
      call.parameters = shape[0] == 1 ? ParameterKind::scalar : ParameterKind::per_channel;
      const auto problem = make(call);
      expect_right(*problem, 1e5);
      const std::size_t alone = harness::digest(problem->outputs);
      for (const int threads : {1, 2, 7})
        EXPECT_EQ(bits_on(threads, *problem), alone) << threads << " threads, " << call.describe();
    }
  }
}

// Where the runtime cuts a product depends on the threads. Each shape is cut along other axes.
TEST_P(SameBits, HoweverAProductIsCutIntoBlocks) {
  if (is_gpu()) GTEST_SKIP() << "a GPU's products are not cut";
  const std::vector<std::vector<std::int64_t>> shapes{
      {260, 4301, 35}, {1100, 33, 300}, {13, 600, 2100}, {20, 16501, 19},
      {3, 16501, 19},  {11, 20, 16501}, {16501, 19, 10}};
  for (const auto& shape : shapes) {
    for (const DType dtype : {DType::f32, DType::bf16}) {
      for (const RightLayout form :
           {RightLayout::packed, RightLayout::out_in, RightLayout::in_out}) {
        for (const Phase phase : {Phase::forward, Phase::backward}) {
          const auto problem = make({.op = Op::gated_linear,
                                     .phase = phase,
                                     .dtype = dtype,
                                     .shape = shape,
                                     .weights = form,
                                     .guard_pages = true});
          expect_right(*problem, 3e5);
          const std::size_t alone = harness::digest(problem->outputs);
          EXPECT_EQ(bits_on(3, *problem), alone) << problem->call.describe();
        }
      }
    }
  }
}

TEST_P(SameBits, InAnyBatch) {
  if (is_gpu()) GTEST_SKIP() << "a GPU promises only that a repeated call gives the same bits";
  for (Call call : every_operation()) {
    if (call.phase == Phase::backward || call.op == Op::batch_norm ||
        (call.is_product() && call.weights != RightLayout::packed))
      continue;
    for (const std::int64_t width : {40, 4096}) {
      std::vector<double> alone;
      for (const std::int64_t rows : {1, 3, 12, 255, 256}) {
        call.shape = {rows, width, call.is_product() ? 50 : 2};
        if (is_norm(call.op) && call.layout == Layout::channels_last) call.shape = {rows, 2, width};
        const auto problem = make(call);  // the first row is the same in each
        expect_right(*problem, 1e4);
        std::vector<double> first_row((*problem)["y"].size() / rows);
        for (std::int64_t i = 0; i < std::ssize(first_row); ++i) first_row[i] = (*problem)["y"][i];
        if (rows == 1) alone = first_row;
        EXPECT_EQ(first_row, alone) << call.describe();
      }
    }
  }
}

TEST_P(SameBits, WithPackedOrPlainWeights) {
  for (Call call : every_operation()) {
    if (call.weights != RightLayout::packed) continue;
    for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
      call.dtype = dtype;
      call.weights = RightLayout::packed;
      const std::size_t packed = bits_on(1, *make(call));
      call.weights = call.packed_from;
      EXPECT_EQ(bits_on(1, *make(call)), packed) << call.describe();
    }
  }
}

TEST_P(SameBits, AfterPackingAndUnpacking) {
  if (is_gpu()) GTEST_SKIP() << "only a CPU unpacks";
  std::mt19937_64 random(1);
  for (int turn = 0; turn < 60; ++turn) {
    const std::vector shape{static_cast<std::int64_t>(random() % 40),
                            static_cast<std::int64_t>(random() % 40)};
    harness::Array weight({}, shape, DType(turn % 3), 0), again({}, shape, DType(turn % 3), 0);
    weight.fill(turn, -2, 2);
    PackedWeight packed;
    ASSERT_OK(pack_weight(context, {weight.tensor(), WeightLayout(turn % 2)}, packed));
    ASSERT_OK(unpack_weight(context, packed, again.tensor()));
    EXPECT_TRUE(std::ranges::equal(weight.bytes(), again.bytes())) << turn;
  }
}

TEST_P(SameBits, InPlace) {
  for (const Call& call : every_operation("swish")) {
    if (!is_elementwise(call.op) || call.phase == Phase::backward) continue;
    const auto problem = make(call);
    expect_right(*problem, 1e4);
    const Tensor x = (*problem)["x"].tensor();
    const Swish act{.beta = (*problem)["beta"].tensor()};
    ASSERT_OK(call.op == Op::gate
                  ? gate(context, {x, (*problem)["up"].tensor(), call.layout}, act, {x})
                  : activate(context, {x, call.layout}, act, {x}));
    (*problem)["x"].download();
    EXPECT_TRUE(std::ranges::equal((*problem)["x"].bytes(), (*problem)["y"].bytes()))
        << call.describe();
  }
}

ON_EACH_TARGET(SameBits);

}  // namespace
}  // namespace lull::test
