#include "cpu/product_plan.h"

#include <gtest/gtest.h>

#include <random>

#include "plans/machines.h"

namespace lull::test {
namespace {

using namespace detail;
using cpu::ProductPlan;
using cpu::ProductShape;

constexpr PlanKnobs kKnobs{.rows = 6, .panels = 4, .block_rows = 192, .block_tiles = 4};

class ProductPlans : public testing::Test {
 protected:
  /// Calls check(shape, machine, knobs, plan) on a few random products for each machine.
  template <class Check>
  void for_each_plan(const Check& check) {
    for (const Machine& machine : all_machines()) {
      for (int i = 0; i < 6 && !HasFailure(); ++i) {
        const ProductShape shape{size(700),  size(40'000),
                                 size(3000), &kWeightFormats[random_() % kWeightFormats.size()],
                                 1 + coin(), coin(),
                                 coin(),     coin(),
                                 coin(),     coin()};
        const PlanKnobs knobs{size(12), size(4), 32 << size(4), size(8), coin(), 1 << size(4)};
        SCOPED_TRACE(testing::Message() << shape.rows << 'x' << shape.depth << 'x' << shape.outputs
                                        << " on " << machine.threads);
        check(shape, machine, knobs, plan_product(shape, machine, knobs));
      }
    }
  }

 private:
  int size(int most) { return static_cast<int>(1 + random_() % (1 + random_() % most)); }
  bool coin() { return random_() % 2 == 1; }

  std::mt19937_64 random_{1};
};

TEST_F(ProductPlans, CoverEachResultOnceInBlocksThatFitTheirScratch) {
  for_each_plan([](const ProductShape& shape, const Machine& machine, const PlanKnobs& knobs,
                   const ProductPlan& plan) {
    EXPECT_LE(plan.threads(), machine.threads);
    const std::int64_t panels = ceil_div(shape.outputs, kPanelWidth);
    std::vector<int> visits(shape.rows * panels);
    std::int64_t results = 0;
    for (std::int64_t job = 0; job < plan.jobs(); ++job) {
      const Region block = plan.block(job);
      if (block.rows == 0 || block.width == 0) continue;
      ASSERT_TRUE(block.row % knobs.rows == 0 && block.column % kPanelWidth == 0);
      ASSERT_TRUE(block.rows <= plan.rows.block_size && block.width <= plan.outputs.block_size);
      results += block.rows * block.width;
      for (std::int64_t row = block.row; row < block.row + block.rows; ++row)
        for (std::int64_t column = 0; column < block.width; column += kPanelWidth)
          ++visits.at(row * panels + (block.column + column) / kPanelWidth);
    }
    EXPECT_EQ(results, shape.rows * shape.outputs);
    EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
  });
}

TEST_F(ProductPlans, StageWholeBlocksOfTermsThatFitTheCache) {
  for_each_plan([](const ProductShape& shape, const Machine& machine, const PlanKnobs& knobs,
                   const ProductPlan& plan) {
    for (const std::int64_t terms : {plan.left_terms, plan.right_terms})
      EXPECT_TRUE(terms > 0 && terms % kDepthBlock == 0 && terms <= kDeepDepth) << terms;
    if (shape.packs_right && plan.right_terms > kDepthBlock) {
      EXPECT_LE(shape.format->bytes(plan.right_terms, plan.outputs.block_size),
                machine.l2_bytes / knobs.l2_divisor);
    }
  });
}

TEST(ProductPlan, ALargerCacheStagesMoreAtATime) {
  const ProductShape shape{
      .rows = 512, .depth = 8192, .outputs = 2048, .copies_left = true, .packs_right = true};
  const ProductPlan small = plan_product(shape, {1, 256 << 10, 2 << 20}, kKnobs),
                    large = plan_product(shape, {1, 4 << 20, 64 << 20}, kKnobs);
  EXPECT_GT(large.right_terms, small.right_terms);
  EXPECT_GT(large.left_terms, small.left_terms);
  EXPECT_GT(large.scratch.size, small.scratch.size);
}

TEST(ProductPlan, ThreadsGetEvenSharesOfRealLayersAlongBothAxes) {
  for (const ProductShape& shape :
       {ProductShape{512, 2048, 8192}, {4096, 768, 3072}, {2048, 4096, 320}}) {
    for (const Machine& machine : all_machines()) {
      const ProductPlan plan = plan_product(shape, machine, kKnobs);
      std::vector<std::int64_t> work(plan.threads());
      for (std::int64_t job = 0; job < plan.jobs(); ++job)
        work[job * plan.threads() / plan.jobs()] += plan.block(job).rows * plan.block(job).width;
      EXPECT_LE(std::ranges::max(work) * machine.threads,
                1.2 * static_cast<double>(shape.rows * shape.outputs))
          << shape.rows << " on " << machine.threads;
    }
  }
  const ProductPlan square = cpu::plan_product({2048, 2048, 2048}, {.threads = 64}, kKnobs);
  EXPECT_TRUE(square.rows.shares > 1 && square.outputs.shares > 1);
}

TEST(ProductPlan, ATinyProductWakesNoThreadAndAnEmptyOneHasNoJob) {
  EXPECT_EQ(cpu::plan_product({4, 64, 64}, {.threads = 128}, kKnobs).threads(), 1);
  EXPECT_EQ(cpu::plan_product({0, 64, 64}, {.threads = 128}, kKnobs).jobs(), 0);
}

}  // namespace
}  // namespace lull::test
