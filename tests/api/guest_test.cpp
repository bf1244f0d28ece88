// How the library behaves inside someone else's process.
#include <HalideRuntime.h>

#include <cfenv>
#include <filesystem>
#include <thread>

#include "lull/cuda.h"
#include "support/process.h"
#include "support/targets.h"

// The linker sends this program's calls here, the library's among them: see CMakeLists.txt.
// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming)
namespace {
std::atomic<std::size_t> allocations = 0, allocated_bytes = 0;
std::atomic<std::size_t> allowed_allocations = SIZE_MAX;
}  // namespace

extern "C" int __real_posix_memalign(void** data, std::size_t alignment, std::size_t bytes);
extern "C" int __wrap_posix_memalign(void** data, std::size_t alignment, std::size_t bytes) {
  allocated_bytes += bytes;
  if (++allocations > allowed_allocations) return ENOMEM;
  return __real_posix_memalign(data, alignment, bytes);
}

extern "C" void* __real__Znwm(std::size_t bytes);
extern "C" void* __wrap__Znwm(std::size_t bytes) {  // operator new
  if (++allocations > allowed_allocations) throw std::bad_alloc();
  return __real__Znwm(bytes);
}

extern "C" void* __real__ZnwmSt11align_val_t(std::size_t bytes, std::align_val_t alignment);
extern "C" void* __wrap__ZnwmSt11align_val_t(std::size_t bytes, std::align_val_t alignment) {
  if (++allocations > allowed_allocations) throw std::bad_alloc();
  return __real__ZnwmSt11align_val_t(bytes, alignment);
}
// NOLINTEND(*-reserved-identifier, readability-identifier-naming)

namespace lull::test {
namespace {

/// Splits calls as for `count` threads, but runs the jobs in turn.
Threads in_turn(int count) {
  return {count, [](int jobs, Job job) {
            for (int index = 0; index < jobs; ++index) job(index);
          }};
}

const Call kThreaded{.op = Op::linear, .shape = {300, 300, 300}};

TEST(Guest, AWarmCallDoesNotAllocate) {
  std::size_t when_cold = 0;
  for (int turn = 0; Call call : every_operation()) {
    call.dtype = DType(turn++ % 3);
    Context context(in_turn(3));
    const auto problem = Problem::make(call);
    ASSERT_OK(problem->prepare(context));
    allocations = 0;
    ASSERT_OK(problem->run(context));
    when_cold += allocations.exchange(0);
    ASSERT_OK(problem->prepare(context));
    ASSERT_OK(problem->run(context));
    EXPECT_EQ(allocations, 0) << call.describe();
  }
  EXPECT_GT(when_cold, 0) << "the count misses the library's allocations";
}

TEST(Guest, AForwardPassKeepsNoLargeTemporary) {
  for (const Call& call : {Call{.op = Op::gated_linear, .shape = {4000, 300, 4000}},
                           Call{.op = Op::linear, .dtype = DType::bf16, .shape = {20000, 500, 600}},
                           Call{.op = Op::softmax, .shape = {1, 4000000}},
                           Call{.op = Op::layer_norm, .shape = {2000000, 2}},
                           Call{.op = Op::group_norm, .shape = {1, 200, 200, 96}, .groups = 32},
                           Call{.activation = "hesitation",
                                .shape = {40, 100, 4000},
                                .parameters = ParameterKind::mixed}}) {
    const auto problem = Problem::make(call);
    Context context;
    allocated_bytes = 0;
    ASSERT_OK(problem->run(context));
    EXPECT_LT(allocated_bytes, (*problem)["y"].bytes().size() / 8) << call.describe();
  }
}

TEST(Guest, RunningOutOfMemoryAnywhereIsAnErrorAndTheContextSurvives) {
  int failures = 0;
  for (int turn = 0; Call call : every_operation()) {
    call.dtype = DType(turn++ % 3);
    if (!call.is_product()) call.shape[0] = 3;
    for (std::size_t allowed = 0;; ++allowed) {
      const auto problem = Problem::make(call);
      Context context(in_turn(2));
      allocations = 0;
      allowed_allocations = allowed;
      const Status status = problem->run_once(context);
      allowed_allocations = SIZE_MAX;
      if (status) break;
      ++failures;
      ASSERT_EQ(status.code(), Code::out_of_memory) << status.message();
      ASSERT_EQ(problem->verify(context, 1e3), std::nullopt) << call.describe();
    }
  }
  std::printf("%d allocations were made to fail\n", failures);
  EXPECT_GT(failures, 0);
}

TEST(Guest, NoMethodOfAContextThrowsWhenMemoryRunsOut) {
  const auto problem = Problem::make({.shape = {256}});
  Context recording;
  recording.start_recording();
  ASSERT_OK(problem->run(recording));

  bool is_done = false;
  for (std::size_t allowed = 0; !is_done; ++allowed) {
    allocations = 0;
    allowed_allocations = allowed;
    Context context, gpu = cuda_context();
    context.start_recording();
    const Status status = problem->run(context);
    const bool has_targets = !context.targets().empty();
    const std::string text = recording.stop_recording();
    context.release_scratch();
    allowed_allocations = SIZE_MAX;

    if (allowed == 0) {
      EXPECT_EQ(status.code(), Code::out_of_memory);
      EXPECT_EQ(problem->run(gpu).code(), Code::out_of_memory);
      EXPECT_FALSE(has_targets);
    }
    is_done = !text.empty();
    EXPECT_EQ(text.ends_with(",1\n"), is_done) << "the recording was lost";
  }
}

TEST(Guest, ABusyOrMovedFromContextIsLeftAlone) {
  const auto disturb = [](Context& context) {
    context.release_scratch();
    context.observe({});
    context.start_recording();
    EXPECT_EQ(context.stop_recording(), "");
    EXPECT_EQ(context.limit_target("any").code(), Code::invalid_argument);
  };
  Context context;
  context = Context(Threads{2, [&](int jobs, Job job) {
                              for (int index = 0; index < jobs; ++index) {
                                disturb(context);
                                job(index);
                              }
                            }});
  context.observe([&](const KernelChoice&) { disturb(context); });
  for (const Call& call : every_operation())
    EXPECT_EQ(Problem::make(call)->verify(context, 1e3), std::nullopt) << call.describe();

  const Context taken = std::move(context);
  disturb(context);  // NOLINT(bugprone-use-after-move)
  EXPECT_TRUE(context.targets().empty());
}

TEST(Guest, StaysClearOfTheApplicationsHalideRuntime) {
  static int uses = 0;
  const auto allocate = halide_set_custom_malloc([](void* user, std::size_t bytes) {
    ++uses;
    return halide_default_malloc(user, bytes);
  });
  const auto loop = halide_set_custom_do_par_for(
      [](void* /*user*/, halide_task_t, int, int, std::uint8_t*) { return ++uses; });
  halide_free(nullptr, halide_malloc(nullptr, 64));
  halide_do_par_for(nullptr, nullptr, 0, 1, nullptr);
  EXPECT_EQ(uses, 2);

  Context context(fresh_threads(2));
  for (const Call& call : every_operation())
    EXPECT_EQ(Problem::make(call)->verify(context, 1e3), std::nullopt) << call.describe();
  EXPECT_EQ(uses, 2);
  halide_set_custom_malloc(allocate);
  halide_set_custom_do_par_for(loop);
}

TEST(Guest, StartsNoThreadAndKeepsTheFloatingPointMode) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const auto problem = Problem::make(kThreaded);
  const auto before = threads();
  Context context;
  ASSERT_OK(problem->run(context));
  EXPECT_LE(threads(), before);
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
  const volatile float tiny = 1e-38F;
  EXPECT_GT(tiny / 4, 0) << "subnormals are flushed";
}

TEST(Guest, UsesTheCallersThreadsForLargeCallsOnly) {
  int most_jobs = 0;
  Context context(Threads{4, [&](int jobs, Job job) {
                            most_jobs = std::max(most_jobs, jobs);
                            in_turn(4).parallel_for(jobs, job);
                          }});
  ASSERT_OK(Problem::make({.shape = {256}})->run(context));
  EXPECT_EQ(most_jobs, 0);
  ASSERT_OK(Problem::make(kThreaded)->run(context));
  EXPECT_EQ(most_jobs, 4);
}

TEST(Guest, ReportsThreadsThatFail) {
  const auto problem = Problem::make(kThreaded);
  Context throwing(Threads{2, [](int, Job) { throw std::runtime_error("no threads"); }});
  EXPECT_EQ(problem->run(throwing).code(), Code::failed);
  Context lazy(Threads{2, [](int, Job job) { job(0); }});
  EXPECT_EQ(problem->run(lazy).code(), Code::failed);
}

TEST(Guest, RefusesASecondCallOnABusyContext) {
  const auto problem = Problem::make(kThreaded);
  Context context;
  Status inner;
  context.observe([&](const KernelChoice&) { inner = problem->run(context); });
  ASSERT_OK(problem->run(context));
  EXPECT_EQ(inner.code(), Code::invalid_argument);
}

TEST(Guest, WorksAfterFork) {
  const auto problem = Problem::make(kThreaded);
  Context threaded(fresh_threads(2));
  ASSERT_OK(problem->run(threaded));
  const std::string before = std::to_string(harness::digest(problem->outputs));
  harness::Process child(
      [&] {
        Context plain;
        if (!problem->verify(plain, 1e5))
          std::puts(std::to_string(harness::digest(problem->outputs)).c_str());
      },
      /*with_errors=*/true);
  EXPECT_EQ(child.finish(60), before);
}

TEST(Guest, WorksFromManyThreadsAtOnce) {
  std::vector<std::jthread> callers;
  for (const Call& call : every_operation()) {
    callers.emplace_back([problem = Problem::make(call)] {
      Context context(fresh_threads(2));
      for (int i = 0; i < 3; ++i)
        EXPECT_EQ(problem->verify(context, 1e5), std::nullopt) << problem->call.describe();
    });
  }
}

}  // namespace
}  // namespace lull::test
