// The activations' bounds over float bit patterns. LULL_EXHAUSTIVE=1 takes every pattern.
#include <bit>

#include "support/targets.h"

namespace lull::test {
namespace {

using harness::ParameterValues;

testing::AssertionResult keeps(const harness::Approx& bound, float got) {
  if (bound.accepts(got)) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << got << " is off by " << std::abs(got - bound.value) / bound.tolerance()
         << " of its bound";
}

class Accuracy : public OnEachTarget {
 protected:
  /// Checks the value and all slopes at every `step`-th bit pattern.
  void sweep(const std::string& activation, const ParameterValues& values, std::uint64_t step,
             std::uint64_t first = 0, std::uint64_t end = std::uint64_t{1} << 32U) {
    constexpr std::int64_t kChunk = 1 << 14;
    const harness::Reference& reference = harness::reference_for(activation);
    if (chunks_.empty()) chunks_ = floats(std::vector(16 * kChunk, 1.0F));
    const auto chunk = [&](int i) { return chunks_.subspan(i * kChunk, kChunk); };
    const auto x = chunk(0), y = chunk(1), dx = chunk(2), ones = chunk(3);

    const auto is_trainable = [&](int i) {
      return reference.parameters[i].role == harness::Role::trainable;
    };

    // A parameter for each element keeps the gradients apart.
    std::array<std::span<float>, ActivationView::kMaxParameters> storage, gradients;
    std::array<Parameter, ActivationView::kMaxParameters> parameters;
    ActivationView act{std::string_view(reference.name)};
    ParameterValues rounded{};
    for (int i = 0; i < std::ssize(reference.parameters); ++i) {
      std::ranges::fill(storage[i] = chunk(4 + i), static_cast<float>(values[i]));
      gradients[i] = chunk(10 + i);
      rounded[i] = storage[i][0];
      parameters[i] = trainable(Tensor(storage[i], {kChunk}),
                                is_trainable(i) ? Tensor(gradients[i], {kChunk}) : Tensor());
      act.parameters[i] = &parameters[i];
    }

    double worst = 0;
    for (std::uint64_t bits = first; bits < end;) {
      for (float& value : x)
        value = std::bit_cast<float>(static_cast<std::uint32_t>(std::exchange(bits, bits + step)));
      ASSERT_OK(activate(context, {.x = {x, {kChunk}}}, act, {.y = {y, {kChunk}}}));
      ASSERT_TRUE(done(activate_backward(context, {.x = {x, {kChunk}}, .dy = {ones, {kChunk}}}, act,
                                         {.dx = {dx, {kChunk}}})));
      for (std::int64_t i = 0; i < kChunk; ++i) {
        const harness::Point point = reference.at(x[i], rounded);
        const auto where = [&] {
          return activation + testing::PrintToString(rounded) + " at " +
                 testing::PrintToString(x[i]);
        };
        ASSERT_TRUE(keeps(point.value, y[i])) << "y of " << where();
        ASSERT_TRUE(keeps(point.slope, dx[i])) << "dx of " << where();
        for (int p = 0; p < std::ssize(reference.parameters); ++p) {
          if (!is_trainable(p)) continue;
          ASSERT_TRUE(keeps(point.parameter_slopes[p], gradients[p][i]))
              << "gradient " << p << " of " << where();
        }
        if (std::abs(x[i]) < 87)
          worst = std::max(worst, std::abs(y[i] - point.value.value) / point.value.tolerance());
      }
    }
    if (step == 1)
      std::cout << activation << ": for |x| < 87, y errs by at most " << worst << " of its bound\n";
  }

  static std::uint64_t step_for_defaults() {
    return std::getenv("LULL_EXHAUSTIVE") == nullptr ? 2039 : 1;
  }
  static constexpr std::uint64_t kSampled = 16381;

 private:
  std::span<float> chunks_;
};

TEST_P(Accuracy, SwishAtBetaOne) { sweep("swish", {1}, step_for_defaults()); }

TEST_P(Accuracy, HesitationAtItsDefaults) { sweep("hesitation", {1, 1}, step_for_defaults()); }

TEST_P(Accuracy, EveryActivationAtRandomParameters) {
  std::mt19937_64 random(1);
  const std::vector<detail::Kernel> built = kernels_for(GetParam());
  for (const harness::Reference& reference : harness::references()) {
    const auto uses_it = [&](const detail::Kernel& kernel) {
      return KernelName::parse(kernel.name)->activation.text == reference.name;
    };
    if (reference.signature().drawn != 0 || std::ranges::none_of(built, uses_it)) continue;
    for (int draw = 0; draw < (reference.parameters.empty() ? 1 : 4); ++draw) {
      ParameterValues values{};
      for (std::size_t i = 0; i < reference.parameters.size(); ++i) {
        values[i] = std::uniform_real_distribution(reference.parameters[i].low,
                                                   reference.parameters[i].high)(random);
      }
      sweep(reference.name, values, kSampled);
    }
  }
}

// Errors peak within the first few periods, and count most where a value lies just below a power of
// two. Few bit patterns fall there.
TEST_P(Accuracy, HesitationInItsFirstPeriods) {
  std::mt19937_64 random(1);
  const auto draw = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  for (int i = 0; i < 60; ++i) {
    const double alpha = i % 2 == 0 ? draw(0.5, 2) : draw(500, 1000);
    const double beta = (i % 4 < 2 ? 1 : -1) * draw(0.5, 1);
    const auto first = std::bit_cast<std::uint32_t>(0.03F),
               end = std::bit_cast<std::uint32_t>(4.0F);
    sweep("hesitation", {alpha, beta}, 3001, first, end);
    sweep("phased_hesitation", {alpha, beta, draw(-0.5, 0.5)}, 1009, first, end);
    sweep("snake", {3 * beta, 3 / alpha}, 3001, first, end);
  }
}

TEST_P(Accuracy, ExtremeBeta) {
  for (const double beta : {0.0, 1e-39, -1e-30, 1e-5, 0.1591549, 1e4, -1e20, 3e38}) {
    sweep("swish", {beta}, kSampled);
    sweep("hesitation", {1000, beta}, kSampled);
    sweep("phased_hesitation", {-1.5, beta, 0.5}, kSampled);
  }
}

TEST_P(Accuracy, AGateKeepsASubnormalBesideAHugeOperand) {
  if (is_gpu()) GTEST_SKIP() << "a GPU may flush subnormals";
  const auto a = floats({0x1p-127F}), b = floats({0x1p127F}), y = floats({0});
  ASSERT_OK(gate(context, {{a, {1}}, {b, {1}}}, Swish{}, {{y, {1}}}));
  EXPECT_FLOAT_EQ(y[0], 0.5F);
}

TEST_P(Accuracy, AnyPhase) {
  for (const double phase : {0.0, -0.25, 0.125, 1e-6, 0.500001, -7.75, 1e7 + 1, 1e30}) {
    sweep("phased_hesitation", {1, 0.7, phase}, kSampled);
  }
}

ON_EACH_TARGET(Accuracy);

}  // namespace
}  // namespace lull::test
