// bf16 and f16: every value, every rounding, and the products' ways around them.
#include <bit>

#include "support/targets.h"

namespace lull::test {
namespace {

constexpr int kValues = 1 << 16;

class SixteenBits : public OnEachTarget {
 protected:
  static void set_bits(harness::Array& array, std::int64_t index, int bits) {
    reinterpret_cast<std::uint16_t*>(array.bytes().data())[index] =
        static_cast<std::uint16_t>(bits);
  }

  /// Runs the call with every bit pattern in turn as x.
  std::unique_ptr<Problem> on_every_value(Call call) {
    call.shape = {kValues};
    auto problem = make(call);
    for (int bits = 0; bits < kValues; ++bits) set_bits((*problem)["x"], bits, bits);
    return problem;
  }

  static bool is_same(double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  }
};

TEST_P(SixteenBits, EveryValueSurvivesTheRoundTrip) {
  if (is_gpu()) GTEST_SKIP() << "a GPU may flush subnormals";
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const auto problem = on_every_value({.activation = "identity", .dtype = dtype});
    ASSERT_OK(problem->run_once(context));
    for (int i = 0; i < kValues; ++i)
      ASSERT_PRED2(is_same, (*problem)["x"][i], (*problem)["y"][i]) << i;
  }
}

// f16's subnormals are ordinary numbers in f32.
TEST_P(SixteenBits, F16IsWholeForACallerThatFlushesSubnormals) {
  if (is_gpu()) GTEST_SKIP() << "a GPU has a mode of its own";
  const auto problem = on_every_value({.activation = "identity", .dtype = DType::f16});
  ASSERT_OK((FlushingSubnormals(), problem->run_once(context)));
  for (int i = 0; i < kValues; ++i)
    ASSERT_PRED2(is_same, (*problem)["x"][i], (*problem)["y"][i]) << i;
}

// A product of no terms leaves its f32 bias, rounded.
TEST_P(SixteenBits, RoundingIsToNearestEvenAndKeepsNaN) {
  if (is_gpu()) GTEST_SKIP() << "a GPU may flush subnormals";
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const auto values = on_every_value({.dtype = dtype});
    std::vector<float> exact;
    for (int i = 0; i < kValues; ++i) {
      const double value = (*values)["x"][i];
      const auto tie =
          static_cast<float>(value + std::copysign(harness::ulp(dtype, value) / 2, value));
      if (std::isfinite(value) && value != 0) exact.push_back(static_cast<float>(value));
      exact.insert(exact.end(), {tie, std::nextafter(tie, 2 * tie), std::nextafter(tie, tie / 2)});
    }
    for (const std::uint32_t nan : {0x7f800001U, 0x7fffffffU, 0xffffffffU, 0xff808000U})
      exact.push_back(std::bit_cast<float>(nan));
    exact.insert(exact.end(), {3e38F, -1e-40F, 65519.996F, 1e5F});

    const auto problem = make({.op = Op::linear,
                               .activation = "identity",
                               .dtype = dtype,
                               .shape = {1, 0, std::ssize(exact)},
                               .bias = true});
    std::ranges::copy(std::as_bytes(std::span(exact)), (*problem)["bias"].bytes().begin());
    ASSERT_OK(problem->run_once(context));
    for (int i = 0; i < std::ssize(exact); ++i)
      ASSERT_PRED2(is_same, harness::round_to(dtype, exact[i] + 0.0), (*problem)["y"][i])
          << exact[i];
  }
}

TEST_P(SixteenBits, ActivationsKeepTheirBoundsAtEveryValue) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const char* activation : {"swish", "hesitation"}) {
      for (const Phase phase : {Phase::forward, Phase::backward}) {
        for (const ParameterKind kind : {ParameterKind::constant, ParameterKind::per_channel})
          expect_right(*on_every_value(
              {.phase = phase, .activation = activation, .dtype = dtype, .parameters = kind}));
      }
    }
  }
}

TEST_P(SixteenBits, WeightsGoWithF32Activations) {
  if (is_gpu()) GTEST_SKIP() << "only a CPU mixes the types";
  for (Call call : every_operation()) {
    if (!call.is_product()) continue;
    for (const DType type : {DType::bf16, DType::f16}) {
      for (const std::int64_t rows : {1, 5, 37}) {
        call.weight_dtype = type;
        call.shape[0] = rows;
        expect_right(*make(call), 1e6);
      }
    }
  }
}

// The instruction for pairs of bf16 would give 0 for each of these.
TEST_P(SixteenBits, ProductsKeepSubnormals) {
  if (is_gpu()) GTEST_SKIP() << "a GPU may flush subnormals";
  const std::array<std::pair<double, double>, 3> scales{
      {{0x1p-128, 0x1p120}, {0x1p120, 0x1p-128}, {0x1p-65, 0x1p-65}}};
  for (const auto& [x, weight] : scales) {
    for (const RightLayout form : {RightLayout::packed, RightLayout::out_in, RightLayout::in_out}) {
      const auto problem = make({.op = Op::linear,
                                 .activation = "identity",
                                 .dtype = DType::bf16,
                                 .shape = {20, 600, 20},
                                 .weights = form});
      (*problem)["x"].fill(1, x / 2, x);
      (*problem)["weight"].fill(2, weight / 2, weight);
      expect_right(*problem);
      EXPECT_NEAR((*problem)["y"][399] / (x * weight), 600 * 0.75 * 0.75, 30);
    }
  }
}

// One subnormal takes its block of rows off that instruction, which must not show in the others.
TEST_P(SixteenBits, ARowKeepsItsBitsWhateverTheOthersHold) {
  if (is_gpu()) GTEST_SKIP() << "a GPU promises only that a repeated call gives the same bits";
  const auto problem = make({.op = Op::linear,
                             .activation = "identity",
                             .dtype = DType::bf16,
                             .shape = {40, 701, 500},
                             .weights = RightLayout::packed,
                             .bias = true});
  harness::Array &x = (*problem)["x"], &y = (*problem)["y"];
  // Sums that cancel leave the roundings of f32 in view.
  for (std::int64_t row = 0; row < 40; ++row) {
    x.set(row * 701, 4096);
    x.set(row * 701 + 255, -4096);
  }
  for (std::int64_t out = 0; out < 500; ++out) {
    for (const int term : {0, 255}) (*problem)["weight"].set(out * 701 + term, 64);
  }
  x.set(1, 0);
  ASSERT_OK(problem->run_once(context));
  const std::vector before(y.bytes().begin(), y.bytes().end());
  set_bits(x, 1, 1);
  ASSERT_OK(problem->run_once(context));
  EXPECT_TRUE(std::ranges::equal(before, y.bytes()));
}

ON_EACH_TARGET(SixteenBits);

}  // namespace
}  // namespace lull::test
