// A bad call names the operand and the cause, and writes nothing.
#include <gmock/gmock.h>

#include "support/targets.h"

namespace lull::test {
namespace {

/// It only points to its parameters, so the compiler cannot count them.
struct OfFour {
  static constexpr ActivationView::Name kName{"phased_hesitation"};
  static inline const Parameter one = 1;
  operator ActivationView() const { return {kName, {&one, &one, &one, &one}}; }
};

class BadCalls : public testing::Test {
 protected:
  void refused(const Status& status, const std::string& message,
               Code code = Code::invalid_argument) {
    EXPECT_EQ(status.code(), code) << message;
    EXPECT_THAT(status.message(), testing::HasSubstr(message));
    EXPECT_THAT(out, testing::Each(7.0F)) << message;
  }

  Status swish(const Tensor& input, const Tensor& output) {
    return activate(context, {.x = input}, Swish{}, {.y = output});
  }
  Tensor input(int offset, const Shape& shape) { return {in.data() + offset, shape}; }
  Tensor output(int offset, const Shape& shape) { return {out.data() + offset, shape}; }

  Context context;
  const std::vector<float> in = std::vector<float>(256, 1);
  std::vector<float> out = std::vector<float>(256, 7);
  const Tensor x = input(0, {2, 3}), w = input(0, {4, 3}), z = input(0, {2, 4}),
               y = output(0, {2, 3});
};

TEST_F(BadCalls, Tensors) {
  refused(swish({}, y), "activate: x: expected a tensor, got none");
  refused(swish(x, {}), "y: expected a tensor, got none");
  refused(swish({nullptr, {2, 3}}, y), "x: expected data, got a null pointer");
  refused(swish(x, output(0, {3, 2})), "y: expected the shape [2, 3], got [3, 2]");
  refused(swish(x, {out.data(), DType::bf16, {2, 3}}), "y: expected the type f32, got bf16");
  refused(swish(x, input(8, {2, 3})), "y: expected writable memory");
  refused(swish(input(0, {2, -3}), y), "x: expected sizes of 0 or more, got [2, -3]");
  refused(swish(input(0, {1LL << 40, 1LL << 40}), y), "x: expected at most 2^56 elements");
  refused(swish(input(0, {0, 2, INT64_MAX}), y), "x: expected at most 2^56 elements");
  refused(swish(input(0, Shape(std::vector<std::int64_t>(7, 1))), y),
          "x: expected at most 6 dimensions, got 7");
  refused(swish({in, {100, 3}}, y),
          "x: the shape [100, 3] needs 300 elements, got a container of 256");
  refused(swish({reinterpret_cast<const char*>(in.data()) + 1, DType::f32, {2, 3}}, y),
          "x: expected a pointer aligned to 4 bytes");
}

TEST_F(BadCalls, Norms) {
  const Identity none;
  const Tensor image = input(0, {2, 6, 4}), result = output(0, {2, 6, 4}), two = input(0, {2});
  refused(layer_norm(context, {.x = x, .eps = -1e-5F}, none, {y}),
          "layer_norm: eps: expected 0 or more, got -1e-05");
  refused(rms_norm(context, {.x = x, .eps = NAN}, none, {y}), "eps: expected 0 or more, got nan");
  refused(layer_norm(context, {.x = x, .dimensions = 3}, none, {y}),
          "dimensions: expected 1 to 2 for x [2, 3], got 3");
  refused(layer_norm(context, {.x = x, .weight = two}, none, {y}),
          "weight: expected the shape [3], got [2]");
  refused(layer_norm(context, {x}, none, {y, output(8, {3})}), "mean: expected 2 values, got [3]");
  refused(layer_norm(context, {x}, none, {y, output(8, {2}), output(9, {2})}),
          "rstd: expected memory of its own apart from mean");
  refused(layer_norm(context, {output(8, {2, 1})}, none, {output(0, {2, 1}), output(8, {2})}),
          "mean: expected memory of its own apart from x");
  refused(layer_norm(context, {x}, Swish{two}, {y}),
          "beta: expected one value, or one for each of 3 channels");
  refused(rms_norm(context, {x.with_strides({1, 2})}, none, {y}),
          "x: expected strides that give dense rows");
  refused(softmax(context, {input(0, {})}, none, {output(0, {})}),
          "x: expected at least 1 dimension");
  refused(softmax(context, {input(0, {1, 1LL << 31})}, none, {y}), "x: a sum may have at most");
  refused(softmax_backward(context, {x, two, {}, x}, none, {y}),
          "rsum: expected what the forward pass saved, got none");

  for (const int groups : {4, 0, -2})
    refused(group_norm(context, {image, groups}, none, {result}),
            "groups: expected a divisor of the 6 channels");
  refused(group_norm(context, {two, 1}, none, {output(0, {2})}),
          "x: expected the shape [N, C, ...], got [2]");
  refused(batch_norm(context, {.x = image, .training = false}, none, {result}),
          "running_mean: expected a tensor for inference, got none");
  refused(batch_norm(context, {.x = image, .running_var = input(0, {6}), .training = true}, none,
                     {result}),
          "running_var: expected writable memory");
  refused(batch_norm(context, {.x = image, .training = true, .momentum = 2}, none, {result}),
          "momentum: expected 0 to 1, got 2");

  // x with its channels last, and dy with them first.
  const Tensor last = input(0, {2, 4, 6});
  for (const Tensor& dy : {image, last.with_strides({24, 1, 4})}) {
    refused(group_norm_backward(context, {last, 1, {}, {}, two, two, dy, Layout::channels_last},
                                none, {output(0, {2, 4, 6})}),
            "dy: expected");
  }
}

TEST_F(BadCalls, OnlyF32ActivationsGoWithWeightsOfAnotherType) {
  const auto typed = [](const Tensor& tensor, DType type) {
    return Tensor(tensor.data(), type, tensor.shape());
  };
  const Tensor weight = input(8, {3, 3});
  refused(linear(context, {typed(x, DType::bf16), weight}, Swish{}, {typed(y, DType::bf16)}),
          "weight: expected the type bf16, got f32");
  refused(gated_linear(context, {x, typed(weight, DType::f16), weight}, Swish{}, {y}),
          "up_weight: expected the type f16, got f32");
}

TEST_F(BadCalls, ChainsAndRandomPhases) {
  refused(activate(context, {x}, Swish{Random{1}}, {y}),
          "beta: expected a number or a tensor, got Random");
  const Parameter one = 1;
  refused(activate(context, {x}, {"random_sleep", {&one, &one, &one}}, {y}),
          "phase: expected Random, got a value");
  refused(activate(context, {x}, Chain(Hesitation{}, Swish{input(0, {2})}), {y}),
          "then_beta: expected one value");
  refused(activate(context, {x}, Chain(Snake{}, Sigmoid{}), {y}),
          "no kernel activate.forward.snake_then_sigmoid.f32", Code::not_built);
}

TEST_F(BadCalls, AChainWithMoreParametersThanAKernelTakes) {
  refused(activate(context, {x}, Chain(OfFour{}, OfFour{}), {y}), "too_many_parameters",
          Code::not_built);
}

TEST_F(BadCalls, Strides) {
  refused(swish(x.with_strides({1, 2}), y), "x: expected strides that give dense rows");
  refused(swish(input(0, {2, 2, 3}).with_strides({7, 3, 1}), output(0, {2, 2, 3})),
          "x: expected strides");
  refused(swish(x.with_row_stride(-3), y), "x: expected a row stride of 0 or more");
  refused(swish(x, y.with_row_stride(2)), "y: expected a row stride of at least 3, got 2");
  ASSERT_OK(swish(input(0, {2, 1, 2, 3}).with_strides({10, 99, 5, 1}), output(0, {2, 1, 2, 3})));
  ASSERT_OK(swish(x.with_row_stride(0), y));
}

TEST_F(BadCalls, Overlaps) {
  refused(swish(output(1, {2, 3}), y), "y: expected memory of its own or exactly that of x");
  refused(swish(y.with_row_stride(4), y), "got an overlap");
  refused(activate_backward(context, {.x = x, .dy = y}, Swish{}, {.dx = y}),
          "dx: expected memory of its own apart from dy");
  refused(gate_backward(context, {x, x, x}, Swish{}, {.da = y, .db = output(5, {2, 3})}),
          "db: expected memory of its own apart from da");
  refused(linear(context, {.x = y, .weight = w}, Swish{}, {.y = output(0, {2, 4})}),
          "apart from x");
  refused(activate(context, {.x = x}, Swish{.beta = output(0, {3})}, {.y = y}), "apart from beta");
  // The halves of one matrix interleave without overlapping.
  ASSERT_OK(gate_backward(context, {x, x, x}, Swish{},
                          {y.with_row_stride(6), output(3, {2, 3}).with_row_stride(6)}));
}

TEST_F(BadCalls, OverlapIsJudgedExactly) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int trial = 0; trial < 5000; ++trial) {
    const int rows = 1 + below(4), width = 1 + below(4);
    const std::array starts{below(20), below(20)}, strides{below(9), width + below(6)};
    bool overlaps = false;
    for (int i = 0; i < rows * width; ++i) {
      for (int j = 0; j < rows * width; ++j) {
        overlaps |= starts[0] + i / width * strides[0] + i % width ==
                    starts[1] + j / width * strides[1] + j % width;
      }
    }
    const auto view = [&](int side) {
      return output(starts[side], {rows, width}).with_row_stride(strides[side]);
    };
    ASSERT_EQ(!activate_backward(context, {view(0), view(0)}, Swish{}, {view(1)}), overlaps)
        << trial;
  }
}

TEST_F(BadCalls, Parameters) {
  refused(activate(context, {.x = x}, Swish{.beta = input(0, {2})}, {.y = y}),
          "beta: expected one value, or one for each of 3 channels, or trailing dimensions of [2, "
          "3], got [2]");
  refused(linear(context, {.x = x, .weight = w}, Snake{.b = z}, {.y = output(0, {2, 4})}),
          "b: expected one value, or one for each of 4 channels");
  refused(activate_backward(context, {x, x}, Swish{trainable(input(0, {3}), output(8, {1}))}, {y}),
          "beta's gradient: expected the shape [3], got [1]");
  refused(
      activate_backward(context, {x, x}, Hesitation{.phase = trainable(0, output(8, {1}))}, {y}),
      "phase: it has no gradient");
  refused(activate(context, {.x = x}, {"swish"}, {.y = y}),
          "act: expected 1 parameters for swish, got 0");
}

TEST_F(BadCalls, Products) {
  const Tensor wide = output(0, {2, 4});
  const PackedWeight empty;
  refused(linear(context, {.x = x, .weight = input(0, {3, 4})}, Swish{}, {wide}),
          "weight: expected [out, in] with in = 3 to match x [2, 3], got [3, 4]");
  refused(linear(context, {.x = x, .weight = input(0, {3})}, Swish{}, {wide}),
          "weight: expected 2 dimensions");
  refused(linear(context, {.x = x, .weight = empty}, Swish{}, {wide}),
          "weight: expected a PackedWeight that pack_weight has filled");
  refused(linear(context, {x, w, input(0, {3})}, Swish{}, {wide}),
          "bias: expected the shape [4], got [3]");
  refused(gated_linear(context, {x, w, {input(0, {3, 4}), WeightLayout::in_out}}, Swish{}, {wide}),
          "up_weight: expected the layout of gate_weight, out_in, got in_out");
  refused(gated_linear(context, {x, w, input(0, {5, 3})}, Swish{}, {wide}),
          "up_weight: expected 4 outputs");
  refused(linear_backward(context, {.x = x, .weight = w, .dy = z}, Swish{}, {.dx = y}),
          "pre_activation: expected a tensor");
  refused(linear_backward(context, {x, w, z, z}, Swish{}, {.dx = y, .dweight = output(8, {3, 4})}),
          "dweight: expected the shape [4, 3]");
  refused(linear(context, {input(0, {1, 1LL << 31}), input(0, {1, 1LL << 31})}, Swish{},
                 {output(0, {1, 1})}),
          "a sum may have at most 2147483647 terms");
}

TEST_F(BadCalls, KernelsThatWereNotBuilt) {
  refused(activate(context, {.x = x}, {"unheard_of"}, {.y = y}),
          "no kernel activate.forward.unheard_of.f32", Code::not_built);
  refused(linear_backward(context, {x, w, z, z}, {"unheard_of"}, {.dx = y}),
          "no kernel linear.backward.unheard_of", Code::not_built);
  refused(context.limit_target("abacus"), "got abacus", Code::not_built);
}

}  // namespace
}  // namespace lull::test
