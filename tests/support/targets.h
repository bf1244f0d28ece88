#pragma once

#include <gtest/gtest.h>

#include <cfenv>

#include "core/context_state.h"
#include "reference/problem.h"
#include "support/gpu.h"
#include "workloads/dry_run.h"

namespace lull::test {

using detail::KernelName;
using detail::Op;
using detail::RightLayout;
using harness::Call;
using harness::ParameterKind;
using harness::Phase;
using harness::Problem;

#define ASSERT_OK(call)                              \
  do {                                               \
    const ::lull::Status status_ = (call);           \
    ASSERT_TRUE(bool(status_)) << status_.message(); \
  } while (false)

/// Starts a thread for each job, so any count works on any machine.
Threads fresh_threads(int count);

/// While it lives, this thread and those that it starts flush subnormals, as after -ffast-math.
class FlushingSubnormals {
 public:
  FlushingSubnormals();
  FlushingSubnormals(const FlushingSubnormals&) = delete;
  FlushingSubnormals& operator=(const FlushingSubnormals&) = delete;
  ~FlushingSubnormals() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

/// The kernels of one target that `lull generate` put into the library under test.
std::vector<detail::Kernel> kernels_for(std::string_view target);

/// Those of them that this machine runs, for dry runs.
harness::Platform platform_for(std::string_view target);

/// A context for PoCL, which runs the GPU schedules on this CPU, in host memory. Throws without it.
Context opencl_context();

/// Runs once for each of the library's targets, and skips those that this machine cannot run.
class OnEachTarget : public testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override;

  [[nodiscard]] static bool is_gpu() { return GetParam() == "cuda" || GetParam() == "opencl"; }
  [[nodiscard]] static Context make_context(int threads = 1);

  /// The call with its operands where the target needs them.
  static std::unique_ptr<Problem> make(Call call);

  /// Floats that both the test and the target can use, between calls to `done`.
  std::span<float> floats(const std::vector<float>& values);
  static bool done(const Status& status);

  /// Fails the test unless the call matches the reference and leaves its inputs alone.
  void expect_right(Problem& problem, double effort = INFINITY);
  void expect_right(const Call& call) { expect_right(*make(call)); }

  Context context;

 private:
  std::vector<std::shared_ptr<void>> memory_;
};

std::vector<std::string_view> built_targets();

#define ON_EACH_TARGET(Suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::lull::test::built_targets()), \
                           [](const auto& info) { return ::lull::test::identifier(info.param); })

std::string identifier(std::string_view text);

/// A call of each operation and phase, with every gradient, on sizes that leave tails.
std::vector<Call> every_operation(const std::string& activation = "hesitation");

}  // namespace lull::test
