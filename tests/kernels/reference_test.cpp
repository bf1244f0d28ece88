// The reference judges everything else, so finite differences judge the reference.
#include "support/targets.h"

namespace lull::test {
namespace {

using harness::ParameterValues;
using harness::Reference;

TEST(Reference, SlopesMatchFiniteDifferences) {
  // Short fractions keep βx exact in f32, where the reference rounds it. Snake's α and β do round.
  constexpr double kStep = 0x1p-9;
  std::mt19937_64 random(1);
  const auto draw = [&](double low, double high) {
    return std::round(std::uniform_real_distribution(low, high)(random) * 64) / 64;
  };
  const auto derivative = [](const auto& f) {
    return (8 * (f(kStep) - f(-kStep)) - f(2 * kStep) + f(-2 * kStep)) / (12 * kStep);
  };

  for (const Reference& reference : harness::references()) {
    // Steps that are not exact in f32 would drown in the rounding of a second stage's βx.
    if (reference.name.ends_with("_then_swish") || reference.name.ends_with("_then_snake"))
      continue;
    // Snake rounds its parameters, and a chain bends too sharply for finer differences.
    const double tolerance =
        reference.name == "snake" || reference.name.find("_then_") != std::string::npos ? 1e-2
                                                                                        : 1e-5;
    for (int sample = 0; sample < 500; ++sample) {
      const double x = draw(-4, 4);
      ParameterValues values{};
      for (std::size_t i = 0; i < reference.parameters.size(); ++i) {
        values[i] = draw(reference.parameters[i].low, reference.parameters[i].high);
      }
      const harness::Point point = reference.at(x, values);
      EXPECT_NEAR(point.slope.value,
                  derivative([&](double h) { return reference.at(x + h, values).value.value; }),
                  tolerance / 10 * (1 + std::abs(point.slope.value)))
          << reference.name << " at " << x;
      for (int i = 0; i < std::ssize(reference.parameters); ++i) {
        if (reference.parameters[i].role != harness::Role::trainable) continue;
        const auto moved = [&](double h) {
          ParameterValues near = values;
          near[i] += h;
          return reference.at(x, near).value.value;
        };
        EXPECT_NEAR(point.parameter_slopes[i].value, derivative(moved),
                    tolerance * (1 + std::abs(point.parameter_slopes[i].value)))
            << reference.name << " at " << x << ", parameter " << i;
      }
    }
  }
}

TEST(Reference, GradientsOfOperationsMatchFiniteDifferences) {
  for (Call call : every_operation("phased_hesitation")) {
    if (call.phase != Phase::backward) continue;
    call.shape = {3, 4, 6};
    call.groups = 2;
    const auto backward = Problem::make(call);
    call.phase = Phase::training;
    const auto forward = Problem::make(call);  // the same seed gives the same inputs
    for (const auto& [name, saved] : forward->outputs) {
      for (std::int64_t i = 0; name.starts_with("saved") && i < saved.size(); ++i)
        (*backward)[name].set(i, forward->expected(name, i).value);
    }
    const auto loss = [&] {
      forward->forget();
      double sum = 0;
      for (std::int64_t i = 0; i < (*forward)["y"].size(); ++i)
        sum += (*backward)["dy"][i] * forward->expected("y", i).value;
      return sum;
    };

    for (const auto& [name, gradient] : backward->outputs) {
      harness::Array& input = (*forward)[name.substr(1)];
      for (std::int64_t i = 0; i < input.size(); ++i) {
        const double original = input[i];
        input.set(i, original + 1e-5);
        const double above = input[i];
        const double loss_above = loss();
        input.set(i, original - 1e-5);
        const double slope = (loss_above - loss()) / (above - input[i]);
        input.set(i, original);
        EXPECT_NEAR(backward->expected(name, i).value, slope, 1e-4 * (1 + std::abs(slope)))
            << name << " in " << call.describe();
      }
    }
  }
}

TEST(Reference, TheCheckNoticesSmallErrorsAndUnwrittenElements) {
  Context context;
  for (const Call& call : every_operation()) {
    Call small = call;
    small.shape = {3, 4, 5};
    const auto problem = Problem::make(small);
    ASSERT_EQ(problem->verify(context), std::nullopt);
    for (auto& [name, array] : problem->outputs) {
      const double right = array[1];
      for (const double wrong : {right + 1e-3 * (1 + std::abs(right)), double{NAN}}) {
        array.set(1, wrong);
        EXPECT_NE(problem->check(), std::nullopt) << name << " in " << small.describe();
      }
      array.set(1, right);
    }
  }
}

}  // namespace
}  // namespace lull::test
