// The norm family: the four norms and softmax. With x̂ for the normalized x, its kernels run so:
//
//   forward   moments         partial sums of x
//             statistics      those finished, as a center and a scale for each group
//             activation      y = act(x̂·weight + bias)
//   backward  activation      u, the gradient if the statistics were constants; each channel's sums
//             projections     partial sums of u and u·x̂, unless the channels' sums give them
//             corrections     those finished, as a constant and a linear term for each group
//             input_gradient  dx = u − constant − linear·x̂
//
// A statistic covers a group of members, which are rows or columns. `spread` copies a group's value
// to its members. Only one kernel in each direction depends on the activation.
#pragma once

#include "abi/sweep.h"

namespace lull::detail {

/// The statistics of these belong to channels. Those of the other norms belong to rows.
constexpr bool has_images(Op op) { return op == Op::group_norm || op == Op::batch_norm; }
constexpr bool subtracts_mean(Op op) { return op == Op::layer_norm || has_images(op); }

/// A norm sums each block around the mean of its first 1/kPivotShare.
constexpr int kPivotShare = 4;

/// The sweep that has the activation.
struct NormActivationKey {
  Op op;
  Pass pass;
  Word activation;
  DType dtype;
  Form form;
  SweepClass shape_class;

  [[nodiscard]] constexpr KernelName name() const {
    return {op, pass, activation, dtype, form, shape_class};
  }
};

enum class NormSweep : std::uint8_t { moments, projections, input_gradient };
constexpr auto names_of(NormSweep /*tag*/) {
  return std::to_array<std::string_view>({"moments", "projections", "input_gradient"});
}

/// One of the other sweeps.
struct NormSweepKey {
  Op op;
  NormSweep sweep;
  DType dtype;
  Form form;
  SweepClass shape_class;

  [[nodiscard]] constexpr KernelName name() const {
    return {op, sweep, Identity::kName, dtype, form, shape_class};
  }
};

enum class NormStep : std::uint8_t { statistics, corrections, spread };
constexpr auto names_of(NormStep /*tag*/) {
  return std::to_array<std::string_view>({"statistics", "corrections", "spread"});
}

/// A small kernel between the sweeps. It sees only f32, whatever the call's type.
struct NormStepKey {
  Op op;
  NormStep step;

  [[nodiscard]] constexpr KernelName name() const {
    return {op, step, Identity::kName, DType::f32, Form::columns, kGeneral};
  }
};

// In the structs below, tensors are (column, row, image), a member's values are (member, image),
// and partial sums are (member, block, image).

/// What turns x into x̂ = (x − center)·scale, or for softmax exp(x − center)·scale.
struct Normalization {
  Buffer<3> x{};
  Buffer<2> center{}, scale{};

  LULL_FIELDS(x, center, scale)
};

/// What follows x̂: act(x̂·weight + bias).
struct NormEpilogue {
  Buffer<1> weight{}, bias{};  // optional
  ActivationArguments act{};
  std::int32_t prefetch_rows = 0;  // from an element to the one that is worth prefetching

  LULL_FIELDS(weight, bias, act, prefetch_rows)
};

/// Partial sums of x − pivot and of its square. RMS norm has only the squares. Softmax's pivot is
/// the block's maximum, and its `sum` is of exp(x − pivot).
struct Moments {
  Buffer<3> pivot{}, sum{}, sum_of_squares{};

  LULL_FIELDS(pivot, sum, sum_of_squares)
};

/// Partial sums of a gradient, and of its product with x̂.
struct Projections {
  Buffer<3> constant_sums{}, linear_sums{};

  LULL_FIELDS(constant_sums, linear_sums)
};

struct MomentsArguments {
  Caller caller{};
  Buffer<3> x{};
  std::int32_t terms = 0;    // Summation::terms, on a GPU
  Buffer<3> exponentials{};  // optional: softmax keeps them for its next sweep
  Moments moments{};

  LULL_FIELDS(caller, x, terms, exponentials, moments)
};

struct NormForwardArguments {
  Caller caller{};
  Normalization normalization{};
  Buffer<2> offset{};        // added to x̂: what rounding the center left over, scaled
  Buffer<3> exponentials{};  // optional
  NormEpilogue epilogue{};
  Buffer<3> y{};

  LULL_FIELDS(caller, normalization, offset, exponentials, epilogue, y)
};

struct NormBackwardArguments {
  Caller caller{};
  Normalization normalization{};
  Buffer<3> dy{};
  NormEpilogue epilogue{};
  std::int32_t terms = 0;
  Buffer<3> direct{};          // u, in f32; optional where there are sums
  Buffer<3> probabilities{};   // optional: softmax keeps its x̂ for its last sweep
  Projections channel_sums{};  // by channel, so they add up to dbias and dweight
  std::array<Buffer<3>, kMaxParameters> parameter_sums{};  // one for each trainable parameter

  LULL_FIELDS(caller, normalization, dy, epilogue, terms, direct, probabilities, channel_sums,
              parameter_sums)
};

struct ProjectionsArguments {
  Caller caller{};
  Normalization normalization{};
  Buffer<3> direct{};
  std::int32_t terms = 0;
  Projections projections{};

  LULL_FIELDS(caller, normalization, direct, terms, projections)
};

/// Batch norm in inference leaves x out. Then all that is left to do is to round u.
struct InputGradientArguments {
  Caller caller{};
  Normalization normalization{};
  Buffer<3> direct{};
  Buffer<3> probabilities{};  // optional
  Buffer<2> constant{}, linear{};
  Buffer<3> dx{};

  LULL_FIELDS(caller, normalization, direct, probabilities, constant, linear, dx)
};

/// How partial sums at (member, block, set) make up the values at (group, set). A set is an image
/// in group norm, and otherwise there is one. The default makes each sum a whole group of one term.
struct Grouping {
  std::int32_t block_count = 1;
  std::int32_t block_length = 1;  // but for the last of a line
  std::int32_t line_length = 1;
  std::int32_t member_terms = 1;  // in all of a member's blocks
  std::int32_t group_size = 1;    // in members
  std::int32_t group_step = 1;    // from the first member of one group to that of the next
  std::int32_t member_step = 1;

  LULL_FIELDS(block_count, block_length, line_length, member_terms, group_size, group_step,
              member_step)
};

struct StatisticsArguments {
  Caller caller{};
  Moments moments{};  // each is optional, and then counts as 0
  Grouping grouping{};
  float eps = 0, momentum = 0;
  // Optional. A kernel cannot read and write one buffer, so the same memory comes twice.
  Buffer<2> running_mean{}, running_var{}, new_running_mean{}, new_running_var{};
  Buffer<2> center{}, scale{}, offset{};

  LULL_FIELDS(caller, moments, grouping, eps, momentum, running_mean, running_var, new_running_mean,
              new_running_var, center, scale, offset)
};

struct CorrectionsArguments {
  Caller caller{};
  Projections projections{};
  Grouping grouping{};
  Buffer<2> scale{};   // with the weight, turns a channel's sums into sums of u
  Buffer<1> weight{};  // optional
  Buffer<2> constant{}, linear{};

  LULL_FIELDS(caller, projections, grouping, scale, weight, constant, linear)
};

struct SpreadArguments {
  Caller caller{};
  Buffer<2> per_group{};   // (group, set)
  Buffer<3> per_member{};  // (member of the group, group, set)

  LULL_FIELDS(caller, per_group, per_member)
};

}  // namespace lull::detail
