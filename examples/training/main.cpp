// Learns to tell three spirals apart. Every gradient but the loss's comes from a backward pass of
// Lull.
//
//   linear + Swish, learnable β → linear → layer norm + Hesitation, learnable cycles
//     → random sleep → linear → softmax
#include <lull/lull.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <numeric>
#include <random>
#include <vector>

namespace {

constexpr int kPoints = 300, kWidth = 32, kClasses = 3, kSteps = 600;

void check(const lull::Status& status) {
  if (status) return;
  std::fprintf(stderr, "%s\n", status.message());
  std::exit(EXIT_FAILURE);
}

/// Values, with room for their gradient.
struct Variable {
  template <class... Size>
  explicit Variable(float start, Size... sizes)
      : shape{sizes...}, values((sizes * ...), start), gradients(values) {}

  operator lull::Tensor() { return {values, shape}; }
  lull::Tensor gradient() { return {gradients, shape}; }
  lull::Parameter learnt() { return lull::trainable(lull::Tensor(values, shape), gradient()); }
  [[nodiscard]] double mean() const {
    return std::reduce(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  }

  /// One step of gradient descent with momentum.
  void descend(float rate) {
    velocity.resize(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      velocity[i] = 0.9F * velocity[i] + gradients[i];
      values[i] -= rate * velocity[i];
    }
  }

  lull::Shape shape;
  std::vector<float> values, gradients, velocity{};
};

struct Linear {
  Linear(int in, int out, std::mt19937& random)
      : weight(0, out, in), bias(0, out), z(0, kPoints, out), y(0, kPoints, out) {
    std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(in)));
    std::ranges::generate(weight.values, [&] { return normal(random); });
  }

  void forward(lull::Context& cpu, Variable& x, const lull::ActivationView& act) {
    check(lull::linear(cpu, {x, {weight}, bias}, act, {.y = y, .pre_activation = z}));
  }

  void backward(lull::Context& cpu, Variable& x, const lull::ActivationView& act) {
    check(lull::linear_backward(cpu, {x, {weight}, z, y.gradient()}, act,
                                {x.gradient(), weight.gradient(), bias.gradient()}));
  }

  Variable weight, bias, z, y;
};

struct Network {
  explicit Network(std::mt19937& random)
      : first(2, kWidth, random), second(kWidth, kWidth, random), last(kWidth, kClasses, random) {}

  lull::Swish swish() { return {beta.learnt()}; }
  lull::Hesitation cycles() { return {.alpha = depth.learnt(), .beta = frequency.learnt()}; }

  /// `sleep` is random sleep while training, and the identity after.
  void forward(Variable& x, const lull::ActivationView& sleep) {
    first.forward(cpu, x, swish());
    second.forward(cpu, first.y, lull::Identity{});
    check(lull::layer_norm(cpu, {second.y, gain, shift}, cycles(), {awake, mean, rstd}));
    check(lull::activate(cpu, {awake}, sleep, {rested}));
    last.forward(cpu, rested, lull::Identity{});
    check(lull::softmax(cpu, {last.y}, lull::Identity{}, {odds, max, rsum}));
  }

  void backward(Variable& x, const lull::ActivationView& sleep) {
    check(lull::softmax_backward(cpu, {last.y, max, rsum, odds.gradient()}, lull::Identity{},
                                 {last.y.gradient()}));
    last.backward(cpu, rested, lull::Identity{});
    check(lull::activate_backward(cpu, {awake, rested.gradient()}, sleep, {awake.gradient()}));
    check(lull::layer_norm_backward(cpu, {second.y, gain, shift, mean, rstd, awake.gradient()},
                                    cycles(),
                                    {second.y.gradient(), gain.gradient(), shift.gradient()}));
    second.backward(cpu, first.y, lull::Identity{});
    first.backward(cpu, x, swish());
  }

  void descend(float rate) {
    for (Variable* learnt : {&first.weight, &first.bias, &beta, &second.weight, &second.bias, &gain,
                             &shift, &depth, &frequency, &last.weight, &last.bias})
      learnt->descend(rate);
  }

  /// The cross-entropy. It leaves its gradient for backward.
  double loss() {
    double sum = 0;
    std::ranges::fill(odds.gradients, 0);
    for (int point = 0; point < kPoints; ++point) {
      const int right = point * kClasses + point % kClasses;
      sum -= std::log(odds.values[right]);
      odds.gradients[right] = -1 / (odds.values[right] * kPoints);
    }
    return sum / kPoints;
  }

  [[nodiscard]] double accuracy() const {
    int hits = 0;
    for (int point = 0; point < kPoints; ++point)
      hits += static_cast<int>(odds.values[point * kClasses + point % kClasses] > 0.5F);
    return static_cast<double>(hits) / kPoints;
  }

  lull::Context cpu;
  Linear first, second, last;
  Variable beta{1, 1}, depth{0.5, kWidth}, frequency{0.25, kWidth}, gain{1, kWidth},
      shift{0, kWidth};
  Variable awake{0, kPoints, kWidth}, rested{0, kPoints, kWidth}, odds{0, kPoints, kClasses};
  Variable mean{0, kPoints}, rstd{0, kPoints}, max{0, kPoints}, rsum{0, kPoints};
};

/// Point i is on arm i % kClasses.
Variable spirals(std::mt19937& random) {
  Variable points(0, kPoints, 2);
  for (int point = 0; point < kPoints; ++point) {
    const float radius = std::uniform_real_distribution(0.2F, 2.0F)(random);
    const float angle =
        3 * radius +
        2 * std::numbers::pi_v<float> * static_cast<float>(point % kClasses) / kClasses +
        std::normal_distribution(0.0F, 0.15F)(random);
    points.values[2 * point] = radius * std::cos(angle);
    points.values[2 * point + 1] = radius * std::sin(angle);
  }
  return points;
}

}  // namespace

int main() {
  std::mt19937 random(1);
  Network network(random);
  for (std::uint64_t step = 0; step <= kSteps; ++step) {
    Variable x = spirals(random);
    const lull::Hesitation sleep{.alpha = 0.5, .phase = lull::Random{step}};
    network.forward(x, sleep);
    const double loss = network.loss();
    if (step % 100 == 0) {
      std::printf(
          "step %3d: loss %.4f, Swish's beta %.3f, mean sleep depth %.3f and frequency %.3f\n",
          static_cast<int>(step), loss, network.beta.mean(), network.depth.mean(),
          network.frequency.mean());
    }
    network.backward(x, sleep);
    network.descend(0.03F);
  }

  Variable unseen = spirals(random);
  network.forward(unseen, lull::Identity{});
  std::printf("accuracy on new points: %.1f%%\n", 100 * network.accuracy());
  return network.accuracy() > 0.97 ? EXIT_SUCCESS : EXIT_FAILURE;
}
