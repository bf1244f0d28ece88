// The worst-case bounds on sums in docs/maths.md, on terms whose roundings do not cancel.
// Every other test holds random terms to the typical figure.
#include <numeric>
#include <random>

#include "support/targets.h"

namespace lull::test {
namespace {

using Values = std::vector<float>;

constexpr double kUnit = 0x1p-24;

/// Equal, one-signed, decaying and one-dominant terms.
std::vector<Values> unkind_terms(int count) {
  std::mt19937 random(count);
  const auto from = [&](const auto& term) {
    Values values(count);
    for (int i = 0; i < count; ++i) values[i] = static_cast<float>(term(i));
    return values;
  };
  const auto around = [&](double value) {
    return std::uniform_real_distribution(0.9 * value, 1.1 * value)(random);
  };
  return {from([](int) { return 0.1; }),
          from([](int) { return 1.9999; }),
          from([&](int) { return around(1); }),
          from([](int i) { return 1.0 / (i + 1); }),
          from([](int i) { return std::pow(0.93, i % 1000); }),
          from([&](int i) { return i == 0 ? 1 : around(4e-8); }),
          from([&](int i) { return i == 0 ? 1 : around(6.7e-8); }),
          from([&](int i) { return i % 256 == 0 ? 1 : around(5e-8); })};
}

double total(const Values& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

class WorstSums : public OnEachTarget {
 protected:
  Tensor tensor(const Values& values, const Shape& shape) { return {floats(values), shape}; }
  Tensor filled(float value, const Shape& shape) {
    return tensor(Values(shape[0] * (shape.rank() > 1 ? shape[1] : 1), value), shape);
  }
  static float at(const Tensor& result, int index = 0) {
    return static_cast<const float*>(result.data())[index];
  }

  static double product_bound(int terms, bool uses_dots) {
    if (is_gpu()) return terms + 2;
    if (uses_dots) return std::min(terms, 16384) / 4.0 + 20;
    return std::min(terms, 256) + std::min(std::ceil(terms / 256.0), 64.0) + 2;
  }
};

constexpr std::array kCounts{250, 4096, 20000};

TEST_P(WorstSums, OfProducts) {
  for (const int count : kCounts) {
    for (const Values& terms : unkind_terms(count)) {
      const double exact = total(terms);
      for (const int rows : {1, 9}) {
        const Tensor x = filled(1, {rows, count}), y = filled(0, {rows, 1});
        done(linear(context, {x, tensor(terms, {1, count})}, Identity{}, {y}));
        EXPECT_NEAR(at(y), exact, product_bound(count, rows == 1) * kUnit * exact) << count;
        done(linear(context, {x, {tensor(terms, {count, 1}), WeightLayout::in_out}}, Identity{},
                    {y}));
        EXPECT_NEAR(at(y), exact, product_bound(count, false) * kUnit * exact) << count;
      }
    }
  }
}

TEST_P(WorstSums, OfGradients) {
  for (const int count : kCounts) {
    for (const Values& terms : unkind_terms(count)) {
      const double exact = total(terms);
      const Tensor dy = tensor(terms, {count, 1}), ones = filled(1, {count, 1});
      const LinearGradients out{.dweight = filled(0, {1, 1}), .dbias = filled(0, {1})};
      done(linear_backward(context, {.x = ones, .weight = filled(1, {1, 1}), .dy = dy}, Identity{},
                           out));
      EXPECT_NEAR(at(out.dweight), exact, product_bound(count, false) * kUnit * exact) << count;
      EXPECT_NEAR(at(out.dbias), exact, 40 * kUnit * exact) << count;

      const Tensor dx = filled(0, {1, 1});
      done(linear_backward(
          context, {.x = filled(1, {1, 1}), .weight = ones, .dy = tensor(terms, {1, count})},
          Identity{}, {dx}));
      EXPECT_NEAR(at(dx), exact, product_bound(count, false) * kUnit * exact) << count;

      // At β = 0, dy/dβ is x²/4.
      const Tensor dbeta = filled(0, {1});
      done(activate_backward(context, {filled(2, {count, 1}), dy}, Swish{trainable(0, dbeta)}, {}));
      EXPECT_NEAR(at(dbeta), exact, 40 * kUnit * exact) << count;
    }
  }
}

TEST_P(WorstSums, OfNorms) {
  for (const int count : kCounts) {
    for (const Values& terms : unkind_terms(count)) {
      const double mean = total(terms) / count;
      double variance = 0;
      for (const float term : terms) variance += (term - mean) * (term - mean) / count;
      const Tensor x = tensor(terms, {count, 1}), y = filled(0, {count, 1});
      const auto expect_normalized = [&](double center, double spread, double relative,
                                         double absolute) {
        for (const int i : {0, 1, count - 1}) {
          const double exact = (terms[i] - center) / std::sqrt(spread + 1e-12F);
          EXPECT_NEAR(at(y, i), exact, (relative * std::abs(exact) + absolute) * kUnit + 1e-35)
              << count;
        }
      };
      done(layer_norm(context, {.x = x, .eps = 1e-12F, .dimensions = 2}, Identity{}, {y}));
      expect_normalized(mean, variance, 256, 80);
      done(batch_norm(context, {.x = x, .training = true, .eps = 1e-12F}, Identity{}, {y}));
      expect_normalized(mean, variance, 256, 80);
      done(rms_norm(context, {.x = x, .eps = 1e-12F, .dimensions = 2}, Identity{}, {y}));
      expect_normalized(0, variance + mean * mean, 24, 0);
    }
  }
}

TEST_P(WorstSums, OfSoftmax) {
  for (const int count : kCounts) {
    std::vector<Values> rows = unkind_terms(count);
    for (Values& row : rows) std::ranges::transform(row, row.begin(), logf);
    rows.emplace_back(count, -16.5857F).front() = 0;
    for (const Values& logits : rows) {
      const double most = std::ranges::max(logits);
      double sum = 0;
      for (const float logit : logits) sum += std::exp(logit - most);
      const Tensor y = filled(0, {count});
      done(softmax(context, {tensor(logits, {count})}, Identity{}, {y}));
      const double exact = std::exp(logits[0] - most) / sum;
      EXPECT_NEAR(at(y), exact, 80 * kUnit * exact) << count;
    }
  }
}

ON_EACH_TARGET(WorstSums);

}  // namespace
}  // namespace lull::test
