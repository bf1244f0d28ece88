// Random sleep's phases, read back through the library. The seeds are fixed, and each bound is five
// standard deviations of what independent uniform draws give.
#include <complex>
#include <numbers>

#include "abi/elementwise.h"
#include "support/targets.h"

namespace lull::test {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;
constexpr std::int64_t kCount = 1 << 18;

class RandomSleep : public OnEachTarget {
 protected:
  static Hesitation sleep(std::uint64_t seed, float beta = 1) {
    return {.beta = beta, .phase = Random{seed}};
  }

  /// exp(2πiφ) for each element. The slope is 1 + cos 2πφ at x = 0, and 1 − sin 2πφ at x = ¼.
  std::vector<std::complex<double>> phases(std::uint64_t seed) {
    if (x_.empty()) x_ = floats(std::vector(3 * kCount, 1.0F));
    const auto x = x_.first(kCount), dx = x_.subspan(kCount, kCount), dy = x_.last(kCount);
    std::vector<std::complex<double>> turns(kCount);
    for (const auto& [at, unit] : {std::pair(0.0F, std::complex(1.0, 0.0)), {0.25F, {0, -1}}}) {
      std::ranges::fill(x, at);
      done(activate_backward(context, {{x, {kCount}}, {dy, {kCount}}}, sleep(seed),
                             {{dx, {kCount}}}));
      for (std::int64_t i = 0; i < kCount; ++i) turns[i] += unit * (dx[i] - 1.0);
    }
    return turns;
  }

  /// The larger of the two circular correlations, in standard deviations.
  static double correlation(const auto& a, const auto& b, std::int64_t lag) {
    std::complex<double> along, against;
    for (std::int64_t i = lag; i < kCount; ++i) {
      along += a[i] * std::conj(b[i - lag]);
      against += a[i] * b[i - lag];
    }
    return std::max(std::abs(along), std::abs(against)) / std::sqrt((kCount - lag) / 2);
  }

 private:
  std::span<float> x_;
};

TEST_P(RandomSleep, PhasesAreUniformAloneAndInPairs) {
  constexpr int kBins = 32;
  for (const std::uint64_t seed : {0ULL, 1ULL, ~0ULL}) {
    const auto turns = phases(seed);
    const auto bin = [&](std::int64_t i) {
      return static_cast<int>((std::arg(turns[i]) / kTwoPi + 1) * kBins) % kBins;
    };
    std::vector<double> singles(kBins), pairs(kBins * kBins);
    for (std::int64_t i = 0; i < kCount; ++i) ++singles[bin(i)];
    for (std::int64_t i = 0; i < kCount; i += 2) ++pairs[bin(i) * kBins + bin(i + 1)];
    for (const auto& [counts, total] : {std::pair(singles, kCount), {pairs, kCount / 2}}) {
      const auto cells = static_cast<double>(counts.size());
      const double expected = static_cast<double>(total) / cells;
      double chi_square = 0;
      for (const double count : counts) chi_square += std::pow(count - expected, 2) / expected;
      EXPECT_NEAR(chi_square, cells - 1, 5 * std::sqrt(2 * (cells - 1))) << "seed " << seed;
    }
  }
}

TEST_P(RandomSleep, PhasesAreUncorrelatedAcrossElementsAndSeeds) {
  const auto turns = phases(7);
  for (std::int64_t lag = 1; lag < kCount / 2; lag = lag < 32 ? lag + 1 : 2 * lag)
    EXPECT_LT(correlation(turns, turns, lag), 5) << lag;
  for (const std::uint64_t seed : {6ULL, 8ULL, 7 + (1ULL << 32), 7 + (1ULL << 63)}) {
    const auto others = phases(seed);
    for (const int lag : {0, 1, 2}) {
      EXPECT_LT(correlation(turns, others, lag), 5) << seed;
      EXPECT_LT(correlation(others, turns, lag), 5) << seed;
    }
  }
  EXPECT_GT(correlation(turns, phases(7), 0), 500) << "a seed must give the same phases again";
}

TEST_P(RandomSleep, TheMeanOutputIsX) {
  for (const float value : {0.3F, -1.7F, 40.25F}) {
    const auto x = floats(std::vector(kCount, value));
    done(activate(context, {{x, {kCount}}}, sleep(3, 0.7F), {{x, {kCount}}}));
    double sum = 0, squares = 0;
    for (const double y : x) {
      sum += y - value;
      squares += std::pow(y - value, 2);
    }
    EXPECT_GT(squares / kCount, 0.01);
    EXPECT_LT(std::abs(sum), 5 * std::sqrt(squares));
  }
}

TEST_P(RandomSleep, PhasesIgnoreThreadsStridesAndPieces) {
  for (Call call : every_operation("random_sleep")) {
    call.shape = call.is_product() ? std::vector<std::int64_t>{1030, 2, 1030}
                                   : std::vector<std::int64_t>{2, 3, 1100};
    const auto dense = make(call);
    expect_right(*dense, 1e6);
    Context threaded = make_context(7);
    threaded.state()->machine.max_extent = 1024;
    call.row_padding = 5;
    const auto strided = make(call);
    EXPECT_EQ(strided->verify(threaded, 1e6), std::nullopt) << call.describe();
    const std::string name = call.phase == Phase::backward ? "dx" : "y";
    for (std::int64_t i = 0; i < (*dense)[name].size(); ++i)
      ASSERT_NEAR((*dense)[name][i], (*strided)[name][i], 1e-3) << call.describe();
  }
}

TEST_P(RandomSleep, AnImageSleepsAlikeInBothLayouts) {
  constexpr int kImages = 2, kChannels = 6, kArea = 35, kSize = kImages * kChannels * kArea;
  const auto moved = [](int i) {
    return (i / (kChannels * kArea) * kArea + i % kArea) * kChannels + i / kArea % kChannels;
  };
  for (const bool by_group : {false, true}) {
    const auto first = floats(std::vector<float>(kSize)), last = floats(std::vector<float>(kSize));
    for (int i = 0; i < kSize; ++i) first[i] = last[moved(i)] = std::sin(static_cast<float>(i));
    const auto run = [&](const Tensor& x, Layout layout) {
      done(by_group
               ? group_norm(context, {.x = x, .groups = 2, .layout = layout}, sleep(5), {.y = x})
               : batch_norm(context, {.x = x, .training = true, .layout = layout}, sleep(5),
                            {.y = x}));
    };
    run({first, {kImages, kChannels, kArea}}, Layout::channels_first);
    run({last, {kImages, kArea, kChannels}}, Layout::channels_last);
    for (int i = 0; i < kSize; ++i) ASSERT_NEAR(first[i], last[moved(i)], 1e-5) << i;
  }
}

// No tensor that a test can afford reaches such an index, so this calls the kernel itself.
TEST_P(RandomSleep, IndicesGoPastTwoToThe32) {
  if (is_gpu()) GTEST_SKIP() << "a GPU kernel needs the frame of a call";
  constexpr std::int64_t kFirst = (std::int64_t{3} << 32) - 20, kSize = 50;
  static detail::KernelFunction real = nullptr;
  detail::Kernel shifted{};
  for (const detail::Kernel& kernel : kernels_for(GetParam())) {
    if (kernel.name == std::string_view("activate.backward.random_sleep.f32.rows.general"))
      shifted = kernel;
  }
  real = std::exchange(shifted.function, [](detail::Caller* arguments) {
    reinterpret_cast<detail::ElementwiseBackwardArguments*>(arguments)
        ->act.positions.first_position += kFirst;
    return real(arguments);
  });
  context.state()->substitute = [&](const KernelName&) { return &shifted; };

  std::vector<float> x(kSize), dy(kSize, 1), dx(kSize);
  ASSERT_OK(activate_backward(context, {{x, {kSize}}, {dy, {kSize}}}, sleep(9), {{dx, {kSize}}}));
  for (int i = 0; i < kSize; ++i)
    EXPECT_NEAR(dx[i], 1 + std::cos(kTwoPi * harness::random_phase(9, kFirst + i)), 1e-6) << i;
}

ON_EACH_TARGET(RandomSleep);

}  // namespace
}  // namespace lull::test
