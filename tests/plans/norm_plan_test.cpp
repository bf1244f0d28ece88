#include "cpu/norm_plan.h"

#include <gtest/gtest.h>

#include "plans/machines.h"

namespace lull::test {
namespace {

using namespace detail;

std::vector<NormView> views() {
  std::vector<NormView> all{NormView::trailing(Op::layer_norm, {4099, 768}, 1),
                            NormView::trailing(Op::softmax, {3, 50'000}, 1),
                            NormView::trailing(Op::rms_norm, {1, 24}, 1)};
  for (const Op op : {Op::group_norm, Op::batch_norm}) {
    all.push_back(NormView::of_images(op, {5, 320, 61, 61}, Layout::channels_first, 32));
    all.push_back(NormView::of_images(op, {33, 7, 7, 2560}, Layout::channels_last, 32));
  }
  return all;
}

TEST(NormPlan, ChunksCoverEachStatisticOnceAndWhole) {
  for (const NormView& view : views()) {
    for (const Machine& machine : all_machines()) {
      for (const Pass pass : {Pass::forward, Pass::backward}) {
        const NormPlan plan = cpu::plan_norm(view, pass, machine, {});
        ASSERT_LE(plan.threads, machine.threads);
        std::vector<int> visits(view.statistics());
        for (std::int64_t job = 0; job < plan.chunks.count(); ++job) {
          const auto [image, images, member, members] = plan.chunks.at(view, job);
          ASSERT_TRUE(member % view.group_size == 0 && members % view.group_size == 0);
          // The rows of a partial sum stay together, so that no plan changes a bit.
          ASSERT_TRUE(pass == Pass::forward || has_images(view.op) ||
                      member % kCpuSummation.terms == 0);
          ASSERT_TRUE(view.op != Op::batch_norm || images == view.images);
          for (std::int64_t set = image; set < (view.op == Op::group_norm ? image + images : 1);
               ++set)
            for (std::int64_t at = member; at < member + members; at += view.group_size)
              ++visits.at(set * view.groups + at / view.group_size);
        }
        ASSERT_EQ(std::ranges::count(visits, 1), view.statistics())
            << name_of(view.op) << " on " << machine.threads;
      }
    }
  }
}

TEST(NormPlan, ChunksFollowTheCacheAndTheKnob) {
  EXPECT_EQ(cpu::cache_for_chunks({1, 128 << 10, 1 << 20}), 128 << 10);
  EXPECT_EQ(cpu::cache_for_chunks({1, 512 << 10, 32 << 20}), 1 << 20);
  EXPECT_EQ(cpu::cache_for_chunks({1, 2 << 20, 300 << 20}), 2 << 20);
  const NormView view = NormView::trailing(Op::layer_norm, {1 << 17, 256}, 1);
  for (const Machine& machine : all_machines()) {
    for (const int divisor : {4, 8}) {
      const NormPlan plan = cpu::plan_norm(view, Pass::forward, machine, {.l2_divisor = divisor});
      const std::int64_t bytes = plan.chunks.at(view, 0).members * view.width * 4;
      EXPECT_EQ(plan.threads, machine.threads);
      EXPECT_LE(bytes, cpu::cache_for_chunks(machine) / divisor);
      EXPECT_GE(bytes, cpu::cache_for_chunks(machine) / divisor / 2);
    }
  }
}

TEST(NormPlan, WithFewerStatisticsThanThreadsTheKernelsShareTheirOwnJobs) {
  const NormPlan plan = cpu::plan_norm(NormView::trailing(Op::softmax, {3, 1 << 20}, 1),
                                       Pass::forward, {.threads = 16}, {});
  EXPECT_EQ(plan.chunks.count(), 1);
}

}  // namespace
}  // namespace lull::test
