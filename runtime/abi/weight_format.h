// How the right-hand operand of a product is stored.
#pragma once

#include "abi/names.h"

namespace lull::detail {

/// A packed weight is panels of this many outputs: one AVX-512 vector, or one cache line of f32.
constexpr int kPanelWidth = 16;

/// A format keeps each output's terms in blocks. A panel holds a block of each of its outputs side
/// by side, and then the next blocks. generators/weights/blocks.cpp has the arithmetic.
struct WeightFormat {
  Word name;
  DType dtype;      // of the plain tensor that it is packed from, and of the weight's gradient
  int block_terms;  // the last block of an output is filled up with zeros
  int block_bytes;  // with any scale that the block has
  bool has_pairs;   // whether some CPUs multiply a block by two terms of x in one instruction

  [[nodiscard]] constexpr std::int64_t blocks(std::int64_t terms) const {
    return block_terms == 1 ? terms : (terms + block_terms - 1) / block_terms;
  }

  /// In a packed operand of that size.
  [[nodiscard]] constexpr std::int64_t bytes(std::int64_t terms, std::int64_t outputs) const {
    return blocks(terms) * block_bytes * ((outputs + kPanelWidth - 1) / kPanelWidth) * kPanelWidth;
  }

  /// Where a term lies in its block, in bytes. The earliest is in the highest bits, so that one
  /// shift or mask turns a vector of bf16 pairs into f32.
  [[nodiscard]] constexpr std::int64_t offset_of(std::int64_t term) const {
    return (block_terms - 1 - term % block_terms) * static_cast<std::int64_t>(size_of(dtype));
  }
};

inline constexpr std::array kWeightFormats{
    WeightFormat{DType::f32, DType::f32, /*block_terms=*/1, /*block_bytes=*/4, /*has_pairs=*/false},
    WeightFormat{DType::bf16, DType::bf16, 2, 4, /*has_pairs=*/true},
    WeightFormat{DType::f16, DType::f16, 1, 2, /*has_pairs=*/false},
};

/// The format that keeps a plain tensor's values as they are.
constexpr const WeightFormat& format_of(DType dtype) {
  const WeightFormat* format = kWeightFormats.data();
  while (format->name != dtype) ++format;
  return *format;
}

/// How a kernel reads a right-hand operand, and the buffer that it gets:
enum class RightLayout : std::uint8_t {
  packed,  // (output % kPanelWidth, block, panel)
  out_in,  // (term % kPanelWidth, term / kPanelWidth, output), which also fits transposed panels
  in_out,  // (output, term)
  paired,  // as packed, with the left operand in pairs too
};
constexpr auto names_of(RightLayout /*tag*/) {
  return std::to_array<std::string_view>({"packed", "out_in", "in_out", "paired"});
}

}  // namespace lull::detail
