// Every kernel in the library, on seeded random shapes with guard pages.
#include <set>

#include "abi/cpu_features.h"
#include "abi/sweep.h"
#include "support/targets.h"

namespace lull::test {
namespace {

/// Nothing for a helper that several operations share.
using Owner = std::optional<Op>;

class Catalog : public OnEachTarget {
 protected:
  void check_kernels(const std::function<bool(Owner)>& is_chosen, bool are_streaming = false);
};

int calls_per_kernel() {
  const char* count = std::getenv("LULL_CALLS_PER_KERNEL");
  return count == nullptr ? 4 : std::stoi(count);
}

void Catalog::check_kernels(const std::function<bool(Owner)>& is_chosen, bool are_streaming) {
  std::set<std::string_view> used;
  context.observe([&](const KernelChoice& choice) {
    EXPECT_EQ(choice.target, GetParam());
    used.insert(choice.name);
  });
  const harness::Platform platform = platform_for(GetParam());
  int checked = 0;
  for (const detail::Kernel& kernel : kernels_for(GetParam())) {
    const KernelName key = KernelName::parse(kernel.name).value();
    const Owner owner = harness::parse<Op>(key.owner.text);
    if (!is_chosen(owner) || (key.shape_class == detail::SweepClass::streaming) != are_streaming)
      continue;
    const bool follows_cublas = owner && is_linear(*owner) && key.pass == detail::Pass::forward &&
                                key.form == detail::Form::columns;
    if ((follows_cublas && GetParam() == "opencl") || !detail::cpu_has(kernel.cpu_features))
      continue;

    std::mt19937_64 random(kernel.id);
    used.clear();
    for (int i = 0; i < (are_streaming ? 1 : calls_per_kernel()); ++i) {
      // A helper serves one of the activations that each sample library has.
      std::optional<Call> call = harness::random_call_for(key, platform, random, "hesitation");
      for (const char* other : {"swish", "random_sleep"}) {
        if (!call) call = harness::random_call_for(key, platform, random, other);
      }
      if (call) expect_right(*make(*call), 1e6);
    }
    EXPECT_TRUE(used.contains(kernel.name)) << "no call reached " << kernel.name;
    ++checked;
  }
  EXPECT_GT(checked, 0) << "the library has no such kernel to check";
}

// In parts, so that they can run side by side.
TEST_P(Catalog, ActivateKernelsMatchTheReference) {
  check_kernels([](Owner op) { return op == Op::activate; });
}
TEST_P(Catalog, GateKernelsMatchTheReference) {
  check_kernels([](Owner op) { return op == Op::gate; });
}
TEST_P(Catalog, LinearKernelsMatchTheReference) {
  check_kernels([](Owner op) { return op == Op::linear; });
}
TEST_P(Catalog, GatedLinearKernelsMatchTheReference) {
  check_kernels([](Owner op) { return op == Op::gated_linear; });
}
TEST_P(Catalog, RowNormKernelsMatchTheReference) {
  check_kernels([](Owner op) { return op && is_norm(*op) && !has_images(*op); });
}
TEST_P(Catalog, ImageNormKernelsMatchTheReference) {
  check_kernels([](Owner op) { return op && has_images(*op); });
}
TEST_P(Catalog, StreamingKernelsMatchTheReference) {
  if (is_gpu()) GTEST_SKIP() << "only a CPU has that class";
  check_kernels([](Owner /*op*/) { return true; }, /*are_streaming=*/true);
}
TEST_P(Catalog, HelperKernelsMatchTheReference) {
  check_kernels([](Owner op) { return !op; });
}

// A GPU would fault on a wide load from any other address.
TEST_P(Catalog, NormsTakeWideKernelsOnlyForAlignedOperands) {
  std::string_view chosen;
  context.observe([&](const KernelChoice& choice) { chosen = choice.name; });
  constexpr int kRows = 4, kChannels = 8, kOperands = 7;
  for (int shifted = 0; shifted <= kOperands; ++shifted) {
    int index = 0;
    const auto next = [&](const Shape& shape) {
      float* data = floats(std::vector<float>(kRows * kChannels + 4, 1)).data();
      EXPECT_TRUE(detail::is_aligned(data));
      return Tensor(data + static_cast<int>(index++ == shifted), shape);
    };
    const Tensor x = next({kRows, kChannels}), y = next({kRows, kChannels});
    const Tensor weight = next({kChannels}), bias = next({kChannels}), alpha = next({kChannels});
    const Tensor mean = next({kChannels}), rstd = next({kChannels});
    ASSERT_TRUE(done(batch_norm(context, {.x = x, .weight = weight, .bias = bias, .training = true},
                                Hesitation{.alpha = alpha}, {y, mean, rstd})));
    EXPECT_EQ(chosen.ends_with(".aligned"), is_gpu() && shifted == kOperands) << shifted;
  }
}

TEST_P(Catalog, AnyGradientMayBeLeftOut) {
  for (Call call : every_operation()) {
    if (call.phase != Phase::backward) continue;
    call.shape = {5, 19, 21};
    const std::size_t gradients = make(call)->outputs.size();
    for (call.omitted = 0; call.omitted < 1U << gradients; ++call.omitted) expect_right(call);
  }
}

TEST_P(Catalog, EmptyTensorsGiveZeroSums) {
  for (Call call : every_operation()) {
    for (unsigned zeros = 1; zeros < 8; ++zeros) {
      for (unsigned axis = 0; axis < 3; ++axis)
        call.shape[axis] = (zeros >> axis & 1U) != 0 ? 0 : 7 + axis;
      for (const ParameterKind kind : {ParameterKind::scalar, ParameterKind::per_channel}) {
        call.parameters = kind;
        expect_right(call);
      }
    }
  }
}

TEST_P(Catalog, LongDimensionsRunInPieces) {
  context.state()->machine.max_extent = 1024;  // stands for 2³⁰
  const std::vector<std::vector<std::int64_t>> shapes{
      {3, 2, 1300}, {1400, 3, 5}, {2, 1100, 3}, {2, 2, 1100, 3}, {1030, 1, 1030}, {2, 2, 4500}};
  for (Call call : every_operation()) {
    for (const auto& shape : shapes) {
      if (call.is_product() && shape.size() != 3) continue;
      call.shape = shape;
      for (const int padding : {0, 1}) {
        call.row_padding = padding;
        call.parameters =
            padding == 0 && shape[0] == 3 ? ParameterKind::scalar : ParameterKind::per_channel;
        expect_right(*make(call), 3e5);
      }
    }
  }
}

ON_EACH_TARGET(Catalog);

}  // namespace
}  // namespace lull::test
