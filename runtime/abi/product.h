// The product family. A CPU's kernel adds to f32 sums in the cache, which then go through an
// elementwise epilogue. A GPU's is a whole product of a linear operation, with the epilogue in it.
#pragma once

#include "abi/elementwise.h"
#include "abi/weight_format.h"

namespace lull::detail {

/// A product is summed in blocks of this many terms. It decides the rounding, so it is no knob.
constexpr int kDepthBlock = 256;
/// Past this many terms, adding the blocks in f32 would drift.
constexpr int kDeepDepth = 64 * kDepthBlock;
constexpr int kFewRows = 8;
constexpr int kSomeRows = 16;
constexpr int kFewTerms = 16;

enum class ProductClass : std::uint8_t {
  general,
  one_row,
  few_rows,   // up to kFewRows
  some_rows,  // up to kSomeRows, where reading the weights still takes much of the time
  few_terms,  // up to kFewTerms, where storing the result takes most of the time; on a CPU
  shallow,    // one block of terms, so the epilogue weighs as much as the product
  deep,       // past kDeepDepth; on a GPU, since a CPU takes such a product in parts
};
constexpr auto names_of(ProductClass /*tag*/) {
  return std::to_array<std::string_view>(
      {"general", "one_row", "few_rows", "some_rows", "few_terms", "shallow", "deep"});
}

constexpr ProductClass product_class(std::int64_t rows, std::int64_t depth) {
  if (depth > kDeepDepth) return ProductClass::deep;
  if (rows == 1) return ProductClass::one_row;
  if (rows <= kFewRows) return ProductClass::few_rows;
  if (rows <= kSomeRows) return ProductClass::some_rows;
  if (depth <= kFewTerms) return ProductClass::few_terms;
  return depth <= kDepthBlock ? ProductClass::shallow : ProductClass::general;
}

constexpr bool has_few_rows(ProductClass shape_class) {
  return shape_class == ProductClass::one_row || shape_class == ProductClass::few_rows;
}

/// Whether the rows are so few that reading the weights matters.
constexpr bool is_thin(ProductClass shape_class) {
  return has_few_rows(shape_class) || shape_class == ProductClass::some_rows;
}

/// A few rows would not repay transposing an [out, in] weight, so their sums run along its rows.
constexpr bool uses_dots(RightLayout layout, ProductClass shape_class) {
  return layout == RightLayout::out_in && has_few_rows(shape_class);
}

/// The three products of a linear operation.
enum class ProductRole : std::uint8_t { forward, input_gradient, weight_gradient };
constexpr auto names_of(ProductRole /*tag*/) {
  return std::to_array<std::string_view>({"forward", "input_gradient", "weight_gradient"});
}

struct ProductSizes {
  std::int32_t rows = 0, depth = 0, outputs = 0;

  LULL_FIELDS(rows, depth, outputs)
};

/// A CPU's product. It serves every activation and every role.
struct CpuProductKey {
  const WeightFormat* format;
  RightLayout layout;
  ProductClass shape_class;

  [[nodiscard]] constexpr KernelName name() const {
    return {Helper::product, Pass::forward, Identity::kName, format->name, layout, shape_class};
  }
};

/// sums = left·right, in whole register tiles of rows, or in the few_rows class at most one tile.
struct CpuProductArguments {
  Caller caller{};
  ProductSizes sizes{};
  std::int32_t accumulates = 0;  // 1 to add to what `sums` holds
  // The left operand comes as one of these, in f32 or in pairs.
  Buffer<2> left_rows{};     // (term, row), for dot products and for pairs
  Buffer<3> left_strided{};  // (0, term, row), so that either axis may be the dense one
  Buffer<3> right{};
  Buffer<2> sums{};

  LULL_FIELDS(caller, sizes, accumulates, left_rows, left_strided, right, sums)
};

/// A GPU's product. One weight's gradient is the same for either operation.
struct GpuProductKey {
  Op op;
  ProductRole role;
  Word activation;
  DType dtype;
  RightLayout layout;
  ProductClass shape_class;

  [[nodiscard]] constexpr KernelName name() const {
    const Word owner = role == ProductRole::weight_gradient ? Word(Helper::product) : Word(op);
    return {owner, role, activation, dtype, layout, shape_class};
  }
};

/// Forward, the sides share the first left operand. For dx their products are added, and for
/// a weight's gradient the left operand comes transposed. Those two use only the epilogue's y.
struct GpuProductArguments {
  Caller caller{};
  ProductSizes sizes{};
  std::array<Buffer<2>, kMaxSides> left{};
  std::array<Buffer<3>, kMaxSides> right{};
  EpilogueArguments epilogue{};

  LULL_FIELDS(caller, sizes, left, right, epilogue)
};

}  // namespace lull::detail
