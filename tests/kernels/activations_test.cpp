// Known values and properties of the activations, through every operation that fuses them.
#include "support/targets.h"

namespace lull::test {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();

/// An input that has broken other libraries, with answers computed in high precision.
struct Known {
  const char* fault;
  const char* activation;
  std::vector<double> parameters;
  double x, y;
  std::optional<double> dx{};
  std::map<std::string, double> gradients{};
};

const std::vector<Known>& known_values() {
  static const std::vector<Known> all{
      {"infinity times zero", "swish", {1}, -kInf, 0, 0, {{"dbeta", 0}}},
      {"infinity times zero", "swish", {1}, 0, 0, 0.5},
      {"infinity times zero", "swish", {1}, kInf, kInf, 1, {{"dbeta", 0}}},
      {"the negative tail is lost", "swish", {1}, -18, -2.741396e-7, -2.589096e-7},
      {"the negative tail is lost", "swish", {1}, -80, -1.443881e-33, -1.425833e-33},
      {"huge finite input", "swish", {1}, 5e29, 5e29, 1, {{"dbeta", 0}}},
      {"huge finite input", "swish", {1}, -5e29, 0, 0, {{"dbeta", 0}}},
      {"beta dropped or misplaced", "swish", {2}, 1, 0.8807971, 1.090784, {{"dbeta", 0.1049936}}},
      {"the dip is flattened", "swish", {1}, -1.278465, -0.2784645, 0},
      {"beta = 0", "swish", {0}, 3, 1.5, 0.5, {{"dbeta", 2.25}}},
      {"wrong derivative",
       "hesitation",
       {1, 1},
       0.25,
       0.4091549,
       1,
       {{"dalpha", 0.1591549}, {"dbeta", -0.1591549}}},
      {"the rest point", "hesitation", {1, 1}, 0.5, 0.5, 0},
      {"the rest point", "hesitation", {1.5, 1}, 0.5, 0.5, -0.5},
      {"a frequency of zero", "hesitation", {0.5, 0}, 2, 3, 1.5, {{"dalpha", 2}, {"dbeta", 0}}},
      {"cancellation near it", "hesitation", {0.5, 1e-5}, 2, 3, {}, {{"dbeta", -5.263789e-4}}},
      {"the same with a phase",
       "phased_hesitation",
       {1, 0, -0.25},
       2,
       2,
       1,
       {{"dalpha", 0}, {"dbeta", 12.56637}}},
      {"range reduction gives up", "hesitation", {1, 1}, 100000.25, 100000.41, 1},
      {"range reduction gives up", "hesitation", {1, 1}, 1e30, 1e30},
      {"infinite input", "hesitation", {1, 0}, -kInf, -kInf},
      {"Snake", "snake", {1, 1}, 1, 1.708073, 1.909297, {{"da", 0.9092974}, {"db", -0.7080734}}},
  };
  return all;
}

void expect_close(double got, double expected) {
  if (std::isinf(expected)) {
    EXPECT_EQ(got, expected);
  } else {
    EXPECT_NEAR(got, expected, expected == 0 ? 1e-6 : 1e-6 * std::abs(expected));
  }
}

class Activations : public OnEachTarget {
 protected:
  /// The call on one element, with every other operand chosen to pass the activation through.
  static std::unique_ptr<Problem> isolate(Call call, const Known& known) {
    call.activation = known.activation;
    call.shape = {1, 1, 1};
    auto problem = make(call);
    for (auto& [name, array] : problem->inputs)
      array.set(0, name == "bias" || name == "weight_up" ? 0 : 1);
    for (std::size_t i = 0; i < known.parameters.size(); ++i) {
      (*problem)[problem->reference.parameters[i].name].set(0, known.parameters[i]);
    }
    // A norm of one element leaves its bias.
    if (call.op == Op::rms_norm) (*problem)["weight"].set(0, 0);
    if (is_norm(call.op) && problem->inputs.contains("scale")) (*problem)["scale"].set(0, 0);
    const char* product_input = call.phase == Phase::backward ? "saved" : "weight";
    (*problem)[is_norm(call.op) ? "bias" : call.is_product() ? product_input : "x"].set(0, known.x);
    return problem;
  }

  template <class Act>
  std::pair<std::span<float>, std::span<float>> values_and_slopes(const std::vector<float>& inputs,
                                                                  const Act& act) {
    const auto x = floats(inputs), y = floats(inputs), dx = floats(inputs),
               ones = floats(std::vector(inputs.size(), 1.0F));
    const Shape shape{x.size()};
    done(activate(context, {.x = {x, shape}}, act, {.y = {y, shape}}));
    done(activate_backward(context, {.x = {x, shape}, .dy = {ones, shape}}, act,
                           {.dx = {dx, shape}}));
    return {y, dx};
  }

  static std::vector<float> grid() {
    std::vector<float> x;
    for (int i = -20000; i <= 20000; ++i) x.push_back(static_cast<float>(i) / 1024);
    return x;
  }
};

TEST_P(Activations, GiveKnownValuesInEveryFusion) {
  for (const Known& known : known_values()) {
    for (const Call& call : every_operation()) {
      if (call.op == Op::softmax) continue;  // it cannot pass these values on
      const auto problem = isolate(call, known);
      SCOPED_TRACE(std::string(known.fault) + " in " + problem->call.describe());
      ASSERT_OK(problem->run_once(context));
      if (call.phase != Phase::backward) {
        expect_close((*problem)["y"][0], known.y);
        continue;
      }
      if (known.dx)
        expect_close((*problem)[is_elementwise(call.op) ? "dx" : "dbias"][0], *known.dx);
      for (const auto& [name, value] : known.gradients) expect_close((*problem)[name][0], value);
    }
  }
}

TEST_P(Activations, AClampDoesNotSwallowNan) {
  std::vector<float> x(17, 1);
  x.front() = x.back() = NAN;
  const auto y = values_and_slopes(x, Swish{}).first;
  EXPECT_TRUE(std::isnan(y.front()) && std::isnan(y.back()));
  for (std::size_t i = 1; i < 16; ++i) expect_close(y[i], 0.7310586);
}

TEST_P(Activations, NanReachesTheOutputsThatDependOnItAndNoOthers) {
  for (const char* activation : {"swish", "phased_hesitation", "snake"}) {
    for (Call call : every_operation(activation)) {
      call.shape = {6, 18, 19};
      const auto problem = make(call);
      for (auto& [name, array] : problem->inputs) {
        SCOPED_TRACE(name);
        // Saved statistics have to be those of x.
        if (name == "center" || name == "scale" ||
            (name == "x" && problem->inputs.contains("scale")))
          continue;
        const std::int64_t last = array.size() - 1;  // the one that tails repeat
        const double original = array[last];
        array.set(last, NAN);
        expect_right(*problem);
        array.set(last, original);
      }
    }
  }
}

TEST_P(Activations, SwishRunsFromHalfOfXThroughSiluToRelu) {
  const std::vector<float> x = grid();
  const auto [halves, half_slopes] = values_and_slopes(x, Swish{.beta = 0});
  const auto [silu, silu_slopes] = values_and_slopes(x, Swish{});
  const auto [relu, steps] = values_and_slopes(x, Swish{.beta = 1e30});
  for (std::size_t i = 0; i < x.size(); ++i) {
    ASSERT_EQ(halves[i], x[i] / 2);
    ASSERT_EQ(half_slopes[i], 0.5F);
    ASSERT_FLOAT_EQ(silu[i], static_cast<float>(x[i] / (1 + std::exp(-double{x[i]}))));
    ASSERT_EQ(relu[i], std::max(x[i], 0.0F));
    ASSERT_EQ(steps[i], x[i] == 0 ? 0.5F : static_cast<float>(x[i] > 0));
  }
}

TEST_P(Activations, HesitationIsMonotoneUpToAlphaOneAndItsSlopeIsBounded) {
  const std::vector<float> x = grid();
  for (const float alpha : {0.25F, 1.0F, 1.5F}) {
    for (const float phase : {0.0F, 0.3F}) {
      const auto [y, slopes] =
          values_and_slopes(x, Hesitation{.alpha = alpha, .beta = 0.9, .phase = phase});
      const auto [lowest, highest] = std::ranges::minmax(slopes);
      EXPECT_NEAR(lowest, 1 - alpha, 1e-6);
      EXPECT_NEAR(highest, 1 + alpha, 1e-6);
      // At α = 1 the curve is flat for a moment, and there rounding decides the order.
      const auto falls = [&](float a, float b) {
        return b < a - (alpha < 1 ? 0 : harness::ulps(4, a));
      };
      EXPECT_EQ(std::ranges::adjacent_find(y, falls) == y.end(), alpha <= 1)
          << alpha << ", " << phase;
    }
  }
}

TEST_P(Activations, AChainGivesTheBitsOfItsTwoHalves) {
  const auto check = [&](const auto& first, const auto& second) {
    const auto [middle, inner] = values_and_slopes(grid(), first);
    const auto [expected, outer] = values_and_slopes({middle.begin(), middle.end()}, second);
    const auto [y, dx] = values_and_slopes(grid(), Chain(first, second));
    for (std::size_t i = 0; i < y.size(); ++i) {
      ASSERT_EQ(y[i], expected[i]) << i;
      ASSERT_EQ(dx[i], outer[i] * inner[i]) << i;
    }
  };
  check(Hesitation{.alpha = 0.7, .beta = 1.3}, Swish{.beta = 2});
  check(Sigmoid{}, Hesitation{.alpha = 1.5, .beta = 3});
  check(Identity{}, Snake{});
  check(Swish{}, Identity{});
}

TEST_P(Activations, ParametersMayHaveOnesAroundThem) {
  const std::vector<float> inputs{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const auto x = floats(inputs), a = floats({0.5, 1, 2}), by_layout = floats(inputs),
             by_shape = floats(inputs);
  done(activate(context, {.x = {x, {1, 3, 3}}, .layout = Layout::channels_first},
                Snake{.a = Tensor(a, {3})}, {.y = {by_layout, {1, 3, 3}}}));
  done(activate(context, {.x = {x, {1, 3, 3}}}, Snake{.a = Tensor(a, {1, 3, 1})},
                {.y = {by_shape, {1, 3, 3}}}));
  EXPECT_TRUE(std::ranges::equal(by_shape, by_layout));
  expect_close(by_shape[6], 7 + std::pow(std::sin(14.0), 2));
}

ON_EACH_TARGET(Activations);

}  // namespace
}  // namespace lull::test
