// The elementwise family: activate and gate. For linear and gated_linear it has the epilogue after
// the product, and the first stage of the backward pass.
#pragma once

#include "abi/sweep.h"

namespace lull::detail {

struct ElementwiseKey {
  Op op;
  Pass pass;
  Word activation;
  DType dtype;
  Form form;
  SweepClass shape_class = SweepClass::general;

  [[nodiscard]] constexpr KernelName name() const {
    return {op, pass, activation, dtype, form, shape_class};
  }
};

/// What finishes the one or two inputs z of an activation: y = act(z₀ + bias₀) ⊙ (z₁ + bias₁).
/// Buffers are (column, row), and only a linear operation has the optional ones.
struct EpilogueArguments {
  std::array<Buffer<1>, kMaxSides> bias{};  // optional
  ActivationArguments act{};
  std::array<Buffer<2>, kMaxSides> saved{};  // optional: gets z + bias
  Buffer<2> y{};

  LULL_FIELDS(bias, act, saved, y)
};

struct ElementwiseForwardArguments {
  Caller caller{};
  std::array<Buffer<2>, kMaxSides> x{};
  std::int32_t rows_per_channel = 1;  // in the rows form, whose rows cycle through the channels
  EpilogueArguments epilogue{};

  LULL_FIELDS(caller, x, rows_per_channel, epilogue)
};

/// Partial sums are (row or column, block).
struct ElementwiseBackwardArguments {
  Caller caller{};
  std::array<Buffer<2>, kMaxSides> x{};
  Buffer<2> dy{};
  std::int32_t rows_per_channel = 1;
  std::int32_t terms = 0;  // Summation::terms, on a GPU
  ActivationArguments act{};
  std::array<Buffer<2>, kMaxSides> dx{};                   // optional where there are sums
  std::array<Buffer<2>, kMaxParameters> parameter_sums{};  // one for each trainable parameter
  std::array<Buffer<2>, kMaxSides> bias_sums{};            // of a linear operation

  LULL_FIELDS(caller, x, dy, rows_per_channel, terms, act, dx, parameter_sums, bias_sums)
};

}  // namespace lull::detail
