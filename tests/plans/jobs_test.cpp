#include <gtest/gtest.h>

#include <thread>

#include "core/context_state.h"

namespace lull::test {
namespace {

using detail::Claims;
using detail::Worker;

TEST(Jobs, EachIsClaimedOnce) {
  const auto at_once = [](int jobs, Job job) {
    std::vector<std::jthread> threads;
    threads.reserve(jobs);
    for (int index = 0; index < jobs; ++index) threads.emplace_back(job, index);
  };
  for (const int threads : {1, 2, 3, 7, 16, 128}) {
    Context context({threads, at_once});
    for (const int count : {0, 1, 5, 127, 20'000}) {
      std::vector<std::atomic<int>> claimed(count);
      context.state()->share(count, threads, [&](Worker& /*worker*/, Claims& claims) {
        for (std::int64_t job = 0; claims.next(job);) ++claimed.at(job);
      });
      EXPECT_EQ(std::ranges::count_if(claimed, [](const auto& times) { return times == 1; }), count)
          << threads;
    }
  }
}

TEST(Jobs, AThreadStartsOnItsOwnShareAndThenTakesALateOnes) {
  Context context({2, [](int /*jobs*/, Job job) {
                     job(1);
                     job(0);
                   }});
  std::vector<std::vector<std::int64_t>> by_thread;
  context.state()->share(6, 2, [&](Worker& /*worker*/, Claims& claims) {
    by_thread.emplace_back();
    for (std::int64_t job = 0; claims.next(job);) by_thread.back().push_back(job);
  });
  EXPECT_EQ(by_thread, (std::vector<std::vector<std::int64_t>>{{3, 4, 5, 2, 1, 0}, {}}));
}

}  // namespace
}  // namespace lull::test
