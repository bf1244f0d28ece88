// Long sums, and memory that 32-bit offsets cannot reach.
#include <sys/mman.h>

#include "core/failure.h"
#include "support/targets.h"

namespace lull::test {
namespace {

class Sums : public OnEachTarget {};

TEST_P(Sums, AreCompleteBeforeTheyAreActivated) {
  for (const int depth : {2, 300, 20000}) {
    const auto x = floats(std::vector<float>(depth)), w = floats(std::vector<float>(depth)),
               y = floats({0});
    x.front() = x.back() = 1;
    w.front() = 3;
    w.back() = -2;
    done(linear(context, {.x = {x, {1, depth}}, .weight = Tensor(w, {1, depth})}, Swish{},
                {.y = {y, {1, 1}}}));
    EXPECT_FLOAT_EQ(y[0], 0.7310586F);
  }
}

TEST_P(Sums, DoNotDriftOverMillionsOfPositiveTerms) {
  constexpr std::int64_t kTerms = 3'000'000;
  const std::vector<Call> calls{
      {.op = Op::linear, .activation = "identity", .shape = {1, kTerms, 2}},
      {.op = Op::linear,
       .phase = Phase::backward,
       .activation = "identity",
       .shape = {kTerms, 1, 1},
       .bias = true,
       .omitted = 1},
      {.phase = Phase::backward, .shape = {kTerms}, .parameter_gradients = true, .omitted = 1},
  };
  for (const Call& call : calls) {
    const auto problem = make(call);
    for (auto& [name, array] : problem->inputs) array.fill(array.size(), 0.5, 1);
    expect_right(*problem);
  }
}

TEST_P(Sums, MayHaveTwoToThe31LessOneTerms) {
  if (is_gpu()) GTEST_SKIP() << "the zeros are pages of the host that are never written";
  constexpr std::int64_t kTerms = detail::kMaxReduction;
  harness::Array x({.memory = harness::Memory::untouched}, {1, kTerms}, DType::f32, 0);
  madvise(x.bytes().data(), x.bytes().size(), MADV_HUGEPAGE);  // fewer faults
  x.set(0, 1);
  x.set(kTerms - 1, 2);
  float y = 0;
  ASSERT_OK(
      linear(context, {.x = x.tensor(), .weight = x.tensor()}, Identity{}, {.y = {&y, {1, 1}}}));
  EXPECT_EQ(y, 5);
}

/// Two rows of `width` floats, 2³¹ elements apart. Only the pages that are touched exist.
class FarRows {
 public:
  static constexpr std::int64_t kStride = std::int64_t{1} << 31U;
  static constexpr std::size_t kBytes = (kStride + 1024) * sizeof(float);

  FarRows()
      : data_(static_cast<float*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {}
  FarRows(const FarRows&) = delete;
  FarRows& operator=(const FarRows&) = delete;
  ~FarRows() { munmap(data_, kBytes); }

  /// A 2×2 matrix in columns 2·index and 2·index + 1.
  [[nodiscard]] Tensor matrix(std::int64_t index) const {
    return Tensor(data_ + 2 * index, {2, 2}).with_row_stride(kStride);
  }
  [[nodiscard]] float& at(std::int64_t index, int element) const {
    return data_[element / 2 * kStride + 2 * index + element % 2];
  }

 private:
  float* data_;
};

TEST_P(Sums, RowsMayLieTwoToThe31Apart) {
  if (GetParam() == "cuda")
    GTEST_SKIP() << "Cuda.RowsMayLieTwoToThe31Apart does this in device memory";
  constexpr int kMatrices = 11;
  const FarRows far;
  std::array<std::array<float, 4>, kMatrices> near{};
  for (int i = 0; i < kMatrices * 4; ++i)
    far.at(i / 4, i % 4) = near[i / 4][i % 4] = std::sin(static_cast<float>(i));

  const auto run = [&](const auto& matrix) {
    const Tensor x = matrix(0), w = matrix(1), dy = matrix(2), z = matrix(3);
    ASSERT_OK(activate(context, {.x = x}, Swish{}, {.y = matrix(4)}));
    ASSERT_OK(
        linear(context, {.x = x, .weight = w}, Swish{}, {.y = matrix(5), .pre_activation = z}));
    ASSERT_OK(
        linear_backward(context, {x, w, z, dy}, Swish{}, {.dx = matrix(6), .dweight = matrix(7)}));
    ASSERT_OK(activate_backward(context, {x, dy}, Hesitation{}, {.dx = matrix(8)}));
    ASSERT_OK(layer_norm(context, {x}, Swish{}, {matrix(9)}));
    ASSERT_OK(batch_norm(context, {.x = x, .training = true}, Swish{}, {matrix(10)}));
  };
  run([&](int i) { return far.matrix(i); });
  run([&](int i) { return Tensor(near[i], {2, 2}); });
  for (int i = 0; i < kMatrices * 4; ++i) EXPECT_EQ(far.at(i / 4, i % 4), near[i / 4][i % 4]) << i;
}

ON_EACH_TARGET(Sums);

}  // namespace
}  // namespace lull::test
