// How kernels are named. The generators, the runtime and the tuner all share these types.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "lull/activations.h"

namespace lull::detail {

/// The public operations, then the helpers that they share.
enum class Op : std::uint8_t { activate, gate, linear, gated_linear, product, pack, sum };

enum class Pass : std::uint8_t {
  forward,
  backward,             // without the gradients of the activation's parameters
  backward_parameters,  // with them
  input_gradient,       // the two activation-free products of a linear backward pass
  weight_gradient,
};

enum class Form : std::uint8_t {
  rows,     // a row belongs to one channel: channels first, or scalar parameters
  columns,  // a column belongs to one channel: channels last
  packed,   // the layouts of a product's right-hand operand
  out_in,
  in_out,
};

enum class ShapeClass : std::uint8_t {
  general,
  one_row,
  few_rows,
  some_rows,  // still few enough that reading the weights takes much of the time
  shallow,    // one block of terms, so the epilogue weighs as much as the product
  deep,       // more than kDeepDepth terms, where adding the blocks in f32 would drift
  streaming,  // elementwise on a CPU, with operands too large for the cache
  aligned,    // elementwise on a GPU, with every row a whole number of aligned kWideBytes
};

/// Packed weights are panels of this many outputs: one AVX-512 vector, or one cache line.
constexpr int kPanelWidth = 16;
/// A product is summed in blocks of this many terms. It decides the rounding, so it is no knob.
constexpr int kDepthBlock = 256;
constexpr int kDeepDepth = 64 * kDepthBlock;
constexpr int kFewRows = 8;
constexpr int kSomeRows = 16;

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
  return depth <= kDepthBlock ? ShapeClass::shallow : ShapeClass::general;
}

/// How an elementwise backward pass groups its terms: each f32 partial sum takes `terms` of them,
/// and a row is dealt out to `lanes` sums at a time. Partial sums are then added in f64.
struct Summation {
  int lanes;
  int terms;
};
constexpr Summation kCpuSummation{.lanes = 16, .terms = 32};

/// A GPU takes fewer terms where that fills it better, so they are an argument, marked by a 0.
constexpr Summation gpu_summation(DType dtype) {
  return {.lanes = 8 * wide_lanes(dtype), .terms = 0};
}

constexpr bool is_linear(Op op) { return op == Op::linear || op == Op::gated_linear; }
constexpr int sides_of(Op op) { return op == Op::gate || op == Op::gated_linear ? 2 : 1; }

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

  /// Such as "linear.forward.swish.f32.packed.one_row".
  [[nodiscard]] std::string name() const;
};

// Each list is in the order of its enumeration.
constexpr auto names_of(Op /*tag*/) {
  return std::to_array<std::string_view>(
      {"activate", "gate", "linear", "gated_linear", "product", "pack", "sum"});
}
constexpr auto names_of(Pass /*tag*/) {
  return std::to_array<std::string_view>(
      {"forward", "backward", "backward_parameters", "input_gradient", "weight_gradient"});
}
constexpr auto names_of(Form /*tag*/) {
  return std::to_array<std::string_view>({"rows", "columns", "packed", "out_in", "in_out"});
}
constexpr auto names_of(ShapeClass /*tag*/) {
  return std::to_array<std::string_view>(
      {"general", "one_row", "few_rows", "some_rows", "shallow", "deep", "streaming", "aligned"});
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
  for (const auto part :
       {name_of(pass), activation.text, name_of(dtype), name_of(form), name_of(shape_class)}) {
    text.append(".").append(part);
  }
  return text;
}

}  // namespace lull::detail
