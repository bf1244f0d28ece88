// The norms and softmax on inputs that have broken other libraries, and at the edges of their
// shapes.
#include <gmock/gmock.h>

#include "support/targets.h"

namespace lull::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;
using Values = std::vector<float>;

auto near(const Values& expected) {
  return testing::Pointwise(testing::FloatNear(1e-6F), expected);
}

/// A norm whose one statistic covers all of a vector.
using Whole = std::function<Status(Context&, float* x, std::int64_t size)>;

class Norms : public OnEachTarget {
 protected:
  Values in_place(const Values& values, const Whole& norm) {
    const auto x = floats(values);
    done(norm(context, x.data(), std::ssize(x)));
    return {x.begin(), x.end()};
  }

  /// Every way to subtract one mean from a vector.
  static std::vector<Whole> centering_norms() {
    std::vector<Whole> norms{[](Context& c, float* x, std::int64_t n) {
      return layer_norm(c, {.x = {x, {n}}}, Identity{}, {.y = {x, {n}}});
    }};
    for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
      const auto shaped = [layout](float* x, std::int64_t channels, std::int64_t area) {
        return Tensor(x, layout == Layout::channels_first ? Shape{1, channels, area}
                                                          : Shape{1, area, channels});
      };
      norms.emplace_back([=](Context& c, float* x, std::int64_t n) {
        return group_norm(c, {.x = shaped(x, 2, n / 2), .groups = 1, .layout = layout}, Identity{},
                          {.y = shaped(x, 2, n / 2)});
      });
      norms.emplace_back([=](Context& c, float* x, std::int64_t n) {
        return batch_norm(c, {.x = shaped(x, 1, n), .training = true, .layout = layout}, Identity{},
                          {.y = shaped(x, 1, n)});
      });
    }
    return norms;
  }

  static Status rms(Context& c, float* x, std::int64_t n) {
    return rms_norm(c, {.x = {x, {n}}}, Identity{}, {.y = {x, {n}}});
  }
  static Status soft(Context& c, float* x, std::int64_t n) {
    return softmax(c, {.x = {x, {n}}}, Identity{}, {.y = {x, {n}}});
  }

  static std::vector<Call> every_norm(const std::string& activation = "hesitation") {
    std::vector<Call> calls = every_operation(activation);
    std::erase_if(calls, [](const Call& call) { return !is_norm(call.op); });
    return calls;
  }
};

TEST_P(Norms, TheVarianceSurvivesALargeMean) {
  for (const Whole& norm : centering_norms()) {
    EXPECT_THAT(in_place({40000, 40001, 40002, 40003}, norm),
                near({-1.341635, -0.447212, 0.447212, 1.341635}));
    EXPECT_THAT(in_place({0x1p24, 0x1p24 + 2}, norm), near({-0.999995, 0.999995}))
        << "no float is their mean";
    EXPECT_THAT(in_place({4.875, 5.125}, norm), near({-0.9996802, 0.9996802}));
  }
  for (Call call : every_norm("swish")) {
    for (const double mean : {1e3, -1e6}) {
      call.mean = mean;
      expect_right(*make(call), 1e6);
    }
  }
}

TEST_P(Norms, AConstantRowGivesExactlyTheBias) {
  for (const float value : {1234.0F, 0.1F, -3.3e20F, 7.3e22F, 7.7e22F, 1e30F, -7.7e35F, 3.4e38F}) {
    for (const int size : {6, 256, 4096, 5002}) {
      for (const Whole& norm : centering_norms())
        EXPECT_THAT(in_place(Values(size, value), norm), Each(0.0F));
    }
  }
  const auto x = floats(Values(256, 1234)), bias = floats(Values(256, 0.3F));
  done(
      layer_norm(context, {.x = {x, {256}}, .bias = {bias, {256}}}, Identity{}, {.y = {x, {256}}}));
  EXPECT_THAT(Values(x.begin(), x.end()), Each(0.3F));
}

TEST_P(Norms, AHugeRowMayStartWithAnOutlier) {
  Values values(1024, 0x1.8p76F);
  values[0] += 0x1p53F * 1001;
  for (const Whole& norm : centering_norms())
    EXPECT_NEAR(in_place(values, norm)[0], std::sqrt(1023.0), 1e-5);
}

TEST_P(Norms, AnInfiniteRunningVarianceGivesTheBias) {
  const auto x = floats({3, -4}), bias = floats({0.5});
  const Tensor image(x, {2, 1});
  done(batch_norm(context,
                  {.x = image,
                   .bias = {bias, {1}},
                   .running_mean = {floats({1}), {1}},
                   .running_var = {floats({INFINITY}), {1}},
                   .training = false},
                  Identity{}, {image}));
  EXPECT_THAT(Values(x.begin(), x.end()), Each(0.5F));
}

TEST_P(Norms, WidthOne) {
  const auto one = [&](float value) { return Tensor(floats({value}), {1}); };
  const auto value_of = [](const Tensor& tensor) { return *static_cast<float*>(tensor.data()); };
  const Tensor x = one(1e6), w = one(2), b = one(3), y = one(7), mean = one(7), rstd = one(7);
  const NormGradients out{one(7), one(7), one(7)};
  done(layer_norm(context, {x, w, b}, Identity{}, {y, mean, rstd}));
  done(layer_norm_backward(context, {x, w, b, mean, rstd, one(1)}, Identity{}, out));
  EXPECT_THAT((Values{value_of(y), value_of(out.dx), value_of(out.dweight), value_of(out.dbias)}),
              ElementsAre(3, 0, 0, 1));
}

TEST_P(Norms, OverflowGivesNanAndNeverZeros) {
  EXPECT_THAT(in_place({300, -400}, rms), near({0.8485281, -1.1313708}));
  EXPECT_THAT(in_place({3e25, 4e25}, rms), Each(IsNan()));
  for (const Whole& norm : centering_norms()) {
    EXPECT_THAT(in_place({3e25, 4e25}, norm), testing::AnyOf(Each(IsNan()), ElementsAre(-1, 1)));
    EXPECT_THAT(in_place({3e38, -3e38, 3e38, 3e38}, norm), Each(IsNan()));
    EXPECT_THAT(in_place({1, INFINITY}, norm), Each(IsNan()));
  }
}

TEST_P(Norms, LongSumsDoNotDrift) {
  Values x(1 << 21, 100);
  for (std::size_t i = 1; i < x.size(); i += 2) x[i] = 102;
  for (const Whole& norm : centering_norms()) {
    Values y = in_place(x, norm);
    for (std::size_t i = 0; i < y.size(); i += 2) y[i] = -y[i];
    const auto [low, high] = std::ranges::minmax(y);
    EXPECT_THAT((Values{low, high}), near({0.999995, 0.999995}));
  }
  for (Call call : every_norm("swish")) {
    call.shape = {1, 1, 3'000'001};
    if (has_images(call.op) && call.layout == Layout::channels_last) call.shape = {1, 3'000'001, 1};
    call.parameters = ParameterKind::scalar;
    call.mean = 300;
    if (call.phase != Phase::backward) expect_right(*make(call), 1e5);
  }
}

// The first values of a block are its pivot.
TEST_P(Norms, OutliersAtTheStartDoNotSpoilTheVariance) {
  for (Call call : every_norm("identity")) {
    if (call.phase == Phase::backward) continue;
    call.shape = has_images(call.op) && call.layout == Layout::channels_last
                     ? std::vector<std::int64_t>{1, 4099, 1}
                     : std::vector<std::int64_t>{1, 1, 4099};
    for (const int count : {1, 16, 512}) {
      const auto problem = make(call);
      for (int i = 0; i < count; ++i) (*problem)["x"].set(i, 3000.1);
      expect_right(*problem);
    }
  }
}

TEST_P(Norms, GroupsNeedNotBeAPowerOfTwo) {
  for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
    const Whole norm = [layout](Context& c, float* data, std::int64_t n) {
      const Tensor x{data,
                     layout == Layout::channels_first ? Shape{1, n, 1, 1} : Shape{1, 1, 1, n}};
      return group_norm(c, {.x = x, .groups = 2, .layout = layout}, Identity{}, {.y = x});
    };
    EXPECT_THAT(in_place({1, 2, 3, 4, 6, 8}, norm),
                near({-1.224736, 0, 1.224736, -1.224743, 0, 1.224743}));
  }
}

TEST_P(Norms, SoftmaxTakesMasks) {
  EXPECT_THAT(in_place({-INFINITY, 0}, soft), ElementsAre(0, 1));
  EXPECT_THAT(in_place({-INFINITY, -INFINITY}, soft), Each(IsNan()));
  EXPECT_THAT(in_place({3e38, -3e38, 3e38}, soft), ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(in_place({-3.4028235e38, -3.4028235e38}, soft), ElementsAre(0.5, 0.5));

  Values mostly_masked(9000, -INFINITY), expected(9000);  // whole blocks of it
  mostly_masked[5000] = -1000;
  expected[5000] = 1;
  EXPECT_EQ(in_place(mostly_masked, soft), expected);
}

TEST_P(Norms, RunningStatisticsNeedValuesToMove) {
  const auto mean = floats({1, 2, 3, 4}), variance = floats({5, 6, 7, 8}), x = floats({3, 4, 5, 6});
  const auto train = [&](std::int64_t rows) {
    const Tensor batch{x, {rows, 4}};
    done(batch_norm(context,
                    {.x = batch,
                     .running_mean = {mean, {4}},
                     .running_var = {variance, {4}},
                     .training = true,
                     .momentum = 0.5},
                    Swish{}, {.y = batch}));
    EXPECT_THAT(Values(variance.begin(), variance.end()), ElementsAre(5, 6, 7, 8));
    return Values(mean.begin(), mean.end());
  };
  EXPECT_THAT(train(0), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(train(1), ElementsAre(2, 3, 4, 5));
}

TEST_P(Norms, ManyEmptyRowsTakeNoTime) {
  const Tensor x{nullptr, {1LL << 50, 0}};
  EXPECT_TRUE(done(layer_norm(context, {x}, Swish{}, {x})));
}

TEST_P(Norms, AnyRankAndChunking) {
  const std::vector<std::vector<std::int64_t>> shapes{
      {70, 6},       {5, 6, 1, 6},  {9, 6, 1, 1, 6}, {300, 6, 30, 6}, {2, 6, 3, 2, 2, 6},
      {3, 2400, 30}, {3, 30, 2400}, {4, 6, 1},       {40, 900, 6}};
  for (Call call : every_norm()) {
    for (const auto& shape : shapes) {
      call.shape = shape;
      call.groups = shape.back() == 1 ? 1 : 3;
      call.dimensions = call.op == Op::layer_norm || call.op == Op::rms_norm
                            ? static_cast<int>(shape.size()) / 2
                            : 1;
      for (const int padding : {0, 3}) {
        call.row_padding = padding;
        call.frozen = padding > 0 && shape[0] == 3;
        expect_right(*make(call), 3e5);
      }
    }
  }
}

TEST_P(Norms, OneImageAndFewChannelsUseEveryThread) {
  if (is_gpu()) GTEST_SKIP() << "a GPU has no threads to be given";
  for (Call call : every_norm("swish")) {
    for (const std::int64_t channels : {64, 3}) {
      const bool is_last = has_images(call.op) && call.layout == Layout::channels_last;
      call.shape = {1, channels, 600'000 / channels};
      if (is_last) std::swap(call.shape[1], call.shape[2]);
      call.groups = channels == 64 ? 32 : 1;
      const auto problem = make(call);
      expect_right(*problem, 1e5);
      const std::size_t alone = harness::digest(problem->outputs);

      int most = 0;
      Context threaded(Threads{8, [&](int jobs, Job job) {
                                 most = std::max(most, jobs);
                                 fresh_threads(8).parallel_for(jobs, job);
                               }});
      ASSERT_OK(threaded.limit_target(GetParam()));
      EXPECT_EQ(problem->verify(threaded, 1e5), std::nullopt);
      EXPECT_EQ(most, 8) << call.describe();
      EXPECT_EQ(harness::digest(problem->outputs), alone) << call.describe();
    }
  }
}

ON_EACH_TARGET(Norms);

}  // namespace
}  // namespace lull::test
