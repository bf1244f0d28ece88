// How kernels are named. The generators, the runtime and the tuner all share these types.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "lull/activations.h"

namespace lull::detail {

/// The public operations, then the helpers that they share.
enum class Op : std::uint8_t {
  activate,
  gate,
  linear,
  gated_linear,
  layer_norm,
  rms_norm,
  group_norm,
  batch_norm,
  softmax,
  product,
  pack,
  sum
};

enum class Pass : std::uint8_t {
  forward,
  backward,             // without the gradients of the activation's parameters
  backward_parameters,  // with them

  // The rest have no activation. These two finish a backward pass.
  input_gradient,
  weight_gradient,

  // The other stages of a norm.
  moments,      // partial sums of x
  statistics,   // the mean and rstd from those
  projections,  // backward, partial sums along each row
  corrections,  // from partial sums, what flows back through the statistics
  spread,       // a group's values, copied to each of its channels

  // The steps around a product on a CPU.
  widen,   // a block of the left operand, to f32
  pair,    // or to pairs of bf16
  least,   // the smallest magnitude among such pairs
  narrow,  // a block of a gradient, to 16 bits
};

enum class Form : std::uint8_t {
  rows,     // a row belongs to one channel: channels first, or scalar parameters
  columns,  // a column belongs to one channel: channels last
  packed,   // the layouts of a product's right-hand operand
  out_in,
  in_out,
  paired,  // packed bf16, for a CPU that multiplies two terms in one instruction
};

enum class ShapeClass : std::uint8_t {
  general,
  one_row,
  few_rows,
  some_rows,  // still few enough that reading the weights takes much of the time
  shallow,    // one block of terms, so the epilogue weighs as much as the product
  deep,       // more than kDeepDepth terms, where adding the blocks in f32 would drift
  streaming,  // elementwise on a CPU, with operands too large for the cache
  aligned,    // a sweep on a GPU, with every row a whole number of aligned kWideBytes
  few_terms,  // a product on a CPU so shallow that storing it takes most of the time
};

/// Packed weights are panels of this many outputs: one AVX-512 vector, or one cache line.
constexpr int kPanelWidth = 16;
/// A product is summed in blocks of this many terms. It decides the rounding, so it is no knob.
constexpr int kDepthBlock = 256;
constexpr int kDeepDepth = 64 * kDepthBlock;
constexpr int kFewRows = 8;
constexpr int kSomeRows = 16;
constexpr int kFewTerms = 16;

/// How many consecutive terms of an output lie side by side in a panel. Two bf16 fill 32 bits, the
/// earlier in the upper half, so one shift or mask widens a vector of either.
constexpr int terms_per_word(DType dtype) { return dtype == DType::bf16 ? 2 : 1; }

constexpr std::int64_t kStreamingElements = 1 << 22;
/// The widest load of a GPU thread.
constexpr int kWideBytes = 16;

constexpr int wide_lanes(DType dtype) { return kWideBytes / static_cast<int>(size_of(dtype)); }

constexpr bool is_thin(ShapeClass shape_class) {
  return shape_class >= ShapeClass::one_row && shape_class <= ShapeClass::some_rows;
}

constexpr ShapeClass product_class(std::int64_t rows, std::int64_t depth) {
  if (depth > kDeepDepth) return ShapeClass::deep;
  if (rows == 1) return ShapeClass::one_row;
  if (rows <= kFewRows) return ShapeClass::few_rows;
  if (rows <= kSomeRows) return ShapeClass::some_rows;
  if (depth <= kFewTerms) return ShapeClass::few_terms;
  return depth <= kDepthBlock ? ShapeClass::shallow : ShapeClass::general;
}

constexpr bool is_linear(Op op) { return op == Op::linear || op == Op::gated_linear; }
constexpr int sides_of(Op op) { return op == Op::gate || op == Op::gated_linear ? 2 : 1; }

/// Softmax counts as one: it too scales x by statistics of x.
constexpr bool is_norm(Op op) { return op >= Op::layer_norm && op <= Op::softmax; }
/// The statistics of these belong to channels. Those of the other norms belong to rows.
constexpr bool has_images(Op op) { return op == Op::group_norm || op == Op::batch_norm; }

constexpr bool subtracts_mean(Op op) { return op == Op::layer_norm || has_images(op); }

constexpr bool has_activation(Op op, Pass pass) {
  return op < Op::product && pass <= Pass::backward_parameters;
}

/// The other kernels see only partial sums and statistics, which are f32 whatever the call's type.
constexpr bool reads_tensors(Op op, Pass pass) {
  return op != Op::sum && pass != Pass::statistics && pass != Pass::corrections &&
         pass != Pass::spread;
}

/// How a sweep groups the terms of a sum. Each f32 partial sum takes `terms` of them. A row is
/// dealt out to `lanes` sums at a time, which are then added in pairs. The rest is added in f64.
struct Summation {
  int lanes;
  int terms;

  /// How many rows or columns go into one partial sum.
  [[nodiscard]] constexpr int span(Form form) const {
    return form == Form::rows ? lanes * terms : terms;
  }
};

/// A norm sums each block around the mean of its first 1/kPivotShare.
constexpr int kPivotShare = 4;

/// On a GPU `terms` is an argument and this is its limit, since fewer may fill the GPU better.
constexpr Summation summation_for(DType dtype, bool on_gpu) {
  return {.lanes = on_gpu ? 8 * wide_lanes(dtype) : 32, .terms = 32};
}

struct KernelKey {
  Op op{};
  Pass pass{};
  ActivationView::Name activation = Identity::kName;
  DType dtype{};
  Form form{};
  ShapeClass shape_class = ShapeClass::general;

  [[nodiscard]] constexpr std::uint64_t id() const {
    std::uint64_t id = activation.hash;
    for (const auto field : {std::uint8_t(op), std::uint8_t(pass), std::uint8_t(dtype),
                             std::uint8_t(form), std::uint8_t(shape_class)}) {
      id = id << 6U | field;
    }
    return id;
  }

  /// A few rows would not repay transposing an [out, in] weight, so their sums run along its rows.
  [[nodiscard]] constexpr bool uses_dots() const {
    return form == Form::out_in &&
           (shape_class == ShapeClass::one_row || shape_class == ShapeClass::few_rows);
  }

  /// Such as "gate.forward.swish.f32.rows.general".
  [[nodiscard]] std::string name() const;
};

/// A CPU's product, which leaves f32 sums for an epilogue. Its type is that of its right operand.
constexpr bool is_bare_product(const KernelKey& key) {
  return key.op == Op::product && key.pass == Pass::forward;
}

/// What `search` finds for the key, or else for its `general` class, which is right for any shape
/// that is not deep.
template <class Search>
auto find_or_general(KernelKey key, const Search& search) {
  const auto* found = search(key);
  if (found != nullptr || key.shape_class == ShapeClass::deep) return found;
  key.shape_class = ShapeClass::general;
  return search(key);
}

// Each list is in the order of its enumeration.
constexpr auto names_of(Op /*tag*/) {
  return std::to_array<std::string_view>({"activate", "gate", "linear", "gated_linear",
                                          "layer_norm", "rms_norm", "group_norm", "batch_norm",
                                          "softmax", "product", "pack", "sum"});
}
constexpr auto names_of(Pass /*tag*/) {
  return std::to_array<std::string_view>(
      {"forward", "backward", "backward_parameters", "input_gradient", "weight_gradient", "moments",
       "statistics", "projections", "corrections", "spread", "widen", "pair", "least", "narrow"});
}
constexpr auto names_of(Form /*tag*/) {
  return std::to_array<std::string_view>(
      {"rows", "columns", "packed", "out_in", "in_out", "paired"});
}
constexpr auto names_of(ShapeClass /*tag*/) {
  return std::to_array<std::string_view>({"general", "one_row", "few_rows", "some_rows", "shallow",
                                          "deep", "streaming", "aligned", "few_terms"});
}
constexpr auto names_of(DType /*tag*/) {
  return std::to_array<std::string_view>({"f32", "bf16", "f16"});
}

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

inline std::string KernelKey::name() const {
  std::string text{name_of(op)};
  const std::string whole = activation.whole();
  for (const auto part : {name_of(pass), std::string_view(whole), name_of(dtype), name_of(form),
                          name_of(shape_class)}) {
    text.append(".").append(part);
  }
  return text;
}

}  // namespace lull::detail
