// The staging family: a CPU's copies around a product.
#pragma once

#include "abi/sweep.h"
#include "abi/weight_format.h"

namespace lull::detail {

/// Copies a right-hand operand into panels. A `packed` source is a packed weight that backward
/// reads transposed, as (term % kPanelWidth, term / kPanelWidth, block of outputs).
struct PackKey {
  const WeightFormat* format;
  RightLayout source;

  [[nodiscard]] constexpr KernelName name() const {
    return {Helper::pack, Pass::forward, Identity::kName, format->name, source, kGeneral};
  }
};

struct PackArguments {
  Caller caller{};
  std::int32_t depth = 0, outputs = 0;
  Buffer<3> source{};
  Buffer<3> packed{};

  LULL_FIELDS(caller, depth, outputs, source, packed)
};

enum class Conversion : std::uint8_t {
  widen,   // a block of the left operand, to f32
  pair,    // or to pairs of bf16
  narrow,  // a block of a gradient, from f32 to 16 bits
  least,   // bf16, to the least magnitude among them but 0, as its bits less 1
};
constexpr auto names_of(Conversion /*tag*/) {
  return std::to_array<std::string_view>({"widen", "pair", "narrow", "least"});
}

struct ConvertKey {
  Conversion conversion;
  DType dtype;  // of the side that need not be f32

  [[nodiscard]] constexpr KernelName name() const {
    return {Helper::product, conversion, Identity::kName, dtype, Form::rows, kGeneral};
  }
};

/// Buffers are (column, row). Past the source's edge, widening and pairing give 0.
struct ConvertArguments {
  Caller caller{};
  Buffer<2> source{}, converted{};

  LULL_FIELDS(caller, source, converted)
};

struct LeastArguments {
  Caller caller{};
  Buffer<1> values{}, least{};

  LULL_FIELDS(caller, values, least)
};

}  // namespace lull::detail
