// Lull's forward calls as C functions, for node_tests.py. Each returns an error message, or "".
#include <lull/lull.h>

namespace {

struct Array {
  void* data;  // null for an operand that is left out
  const std::int64_t* shape;
  std::size_t rank;
  lull::DType dtype;

  operator lull::Tensor() const {
    return data == nullptr ? lull::Tensor()
                           : lull::Tensor(data, dtype, lull::Shape(std::span(shape, rank)));
  }
};

lull::Context context;

const char* message(lull::Status status) {
  static lull::Status kept;
  kept = std::move(status);
  return kept.message();
}

constexpr lull::Identity kNone;

}  // namespace

extern "C" {

const char* swish(Array x, float beta, Array y) {
  return message(lull::activate(context, {x}, lull::Swish{beta}, {y}));
}

const char* layer_norm(Array x, Array weight, Array bias, float eps, int dimensions, Array y,
                       Array mean, Array rstd) {
  return message(
      lull::layer_norm(context, {x, weight, bias, eps, dimensions}, kNone, {y, mean, rstd}));
}

const char* rms_norm(Array x, Array weight, float eps, int dimensions, Array y) {
  return message(lull::rms_norm(context, {x, weight, {}, eps, dimensions}, kNone, {y}));
}

const char* group_norm(Array x, int groups, Array weight, Array bias, float eps, Array y) {
  return message(lull::group_norm(context, {x, groups, weight, bias, eps}, kNone, {y}));
}

const char* batch_norm(Array x, Array weight, Array bias, Array mean, Array variance, int training,
                       float momentum, float eps, Array y) {
  return message(lull::batch_norm(
      context, {x, weight, bias, mean, variance, training != 0, momentum, eps}, kNone, {y}));
}

const char* softmax(Array x, Array y) { return message(lull::softmax(context, {x}, kNone, {y})); }

const char* linear(Array x, Array weight, int is_out_in, Array bias, Array y) {
  const auto layout = is_out_in != 0 ? lull::WeightLayout::out_in : lull::WeightLayout::in_out;
  return message(lull::linear(context, {x, {weight, layout}, bias}, kNone, {y}));
}

}  // extern "C"
