#pragma once

#include <gtest/gtest.h>

#include "context_state.h"
#include "problem.h"

namespace lull::test {

using detail::Form;
using detail::Op;
using harness::Call;
using harness::ParameterKind;
using harness::Phase;
using harness::Problem;

#define ASSERT_OK(call)                                   \
  do {                                                    \
    const ::lull::Status status_ = (call);                \
    ASSERT_TRUE(bool(status_)) << status_.message();      \
  } while (false)

/// Starts a thread for each job, so any count works on any machine.
Threads fresh_threads(int count);

/// The kernels of one target that `lull generate` put into the library under test.
std::vector<detail::Kernel> kernels_for(std::string_view target);

/// Runs once for each of the library's targets that this machine can run.
class OnEachTarget : public testing::TestWithParam<std::string_view> {
 protected:
  [[nodiscard]] Context make_context(int threads = 1) const;

  /// Fails the test unless the call matches the reference and leaves its inputs alone.
  void expect_right(Problem& problem, double effort = INFINITY);
  void expect_right(const Call& call) { expect_right(*Problem::make(call)); }

  Context context = make_context();
};

#define ON_EACH_TARGET(Suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::lull::Context().targets()), \
                           [](const auto& info) { return ::lull::test::identifier(info.param); })

std::string identifier(std::string_view text);

/// A call of each operation and phase, with every gradient, on sizes that leave tails.
std::vector<Call> every_operation(const std::string& activation = "hesitation");

}  // namespace lull::test
