// Every kernel in the library, on seeded random shapes with guard pages.
#include <set>

#include "cpu_features.h"
#include "support.h"

namespace lull::test {
namespace {

class Catalog : public OnEachTarget {
 protected:
  void check_kernels(const std::function<bool(const detail::KernelKey&)>& is_chosen,
                     bool are_streaming = false);

  /// For a helper kernel to serve, in a library that may hold only a sample.
  static std::string any_activation(Op op, DType dtype) {
    for (const detail::Kernel& kernel : kernels_for(GetParam())) {
      const detail::KernelKey key = harness::parse_key(kernel.name).value();
      if (key.op == op && key.dtype == dtype && key.pass == detail::Pass::backward_parameters)
        return key.activation.whole();
    }
    return "hesitation";
  }
};

int calls_per_kernel() {
  const char* count = std::getenv("LULL_CALLS_PER_KERNEL");
  return count == nullptr ? 4 : std::stoi(count);
}

void Catalog::check_kernels(const std::function<bool(const detail::KernelKey&)>& is_chosen,
                            bool are_streaming) {
  std::set<std::string_view> used;
  context.observe([&](const KernelChoice& choice) {
    EXPECT_EQ(choice.target, GetParam());
    used.insert(choice.name);
  });
  int checked = 0;
  for (const detail::Kernel& kernel : kernels_for(GetParam())) {
    const detail::KernelKey key = harness::parse_key(kernel.name).value();
    if (!is_chosen(key) || (key.shape_class == detail::ShapeClass::streaming) != are_streaming)
      continue;
    const bool is_epilogue =
        key.form == Form::columns && is_linear(key.op) && key.pass == detail::Pass::forward;
    if ((is_epilogue && GetParam() == "opencl") || !detail::cpu_has(kernel.cpu_features)) continue;

    // Alignment is partly luck, so go on until a call has reached the kernel.
    std::mt19937_64 random(kernel.id);
    const int calls = are_streaming ? 1 : calls_per_kernel();
    used.clear();
    for (int i = 0; i < calls || (i < 50 && !used.contains(kernel.name)); ++i) {
      Call call = harness::random_call_for(key, random, is_gpu());
      if (!has_activation(key.op, key.pass)) call.activation = any_activation(call.op, call.dtype);
      expect_right(*make(call), 1e6);
    }
    EXPECT_TRUE(used.contains(kernel.name)) << "no call reached " << kernel.name;
    ++checked;
  }
  EXPECT_GT(checked, 0) << "the library has no such kernel to check";
}

// In parts, so that they can run side by side.
TEST_P(Catalog, ActivateKernelsMatchTheReference) {
  check_kernels([](const auto& key) { return key.op == Op::activate; });
}
TEST_P(Catalog, GateKernelsMatchTheReference) {
  check_kernels([](const auto& key) { return key.op == Op::gate; });
}
TEST_P(Catalog, LinearKernelsMatchTheReference) {
  check_kernels([](const auto& key) { return key.op == Op::linear; });
}
TEST_P(Catalog, GatedLinearKernelsMatchTheReference) {
  check_kernels([](const auto& key) { return key.op == Op::gated_linear; });
}
TEST_P(Catalog, RowNormKernelsMatchTheReference) {
  check_kernels([](const auto& key) { return is_norm(key.op) && !has_images(key.op); });
}
TEST_P(Catalog, ImageNormKernelsMatchTheReference) {
  check_kernels([](const auto& key) { return has_images(key.op); });
}
TEST_P(Catalog, StreamingKernelsMatchTheReference) {
  if (is_gpu()) GTEST_SKIP() << "only a CPU has that class";
  check_kernels([](const auto& /*key*/) { return true; }, /*are_streaming=*/true);
}
TEST_P(Catalog, HelperKernelsMatchTheReference) {
  check_kernels([](const auto& key) { return key.op >= Op::product; });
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
  context.state()->piece_limit = 1024;  // stands for 2³⁰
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
