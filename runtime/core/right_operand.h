#pragma once

#include "abi/weight_format.h"
#include "core/matrix.h"

namespace lull::detail {

/// The right-hand operand of a product: `depth` terms for each of its `outputs`.
struct RightOperand {
  enum class Order : std::uint8_t {
    out_in,             // plain, with a row for each output
    in_out,             // plain, with a row for each term
    panels,             // packed
    transposed_panels,  // packed, with terms and outputs in each other's place
  };

  static RightOperand plain(const Matrix& matrix, Order order);

  [[nodiscard]] bool is_plain() const { return order == Order::out_in || order == Order::in_out; }
  /// Of a plain operand.
  [[nodiscard]] Matrix matrix() const;

  [[nodiscard]] RightOperand transposed() const;

  /// The same sizes as panels at `start`.
  [[nodiscard]] RightOperand packed_at(void* start) const;

  /// Both ranges start at multiples of kPanelWidth.
  [[nodiscard]] RightOperand part(const Range& terms, const Range& columns) const;

  /// Where the block with that term starts, or in a plain operand the term itself.
  [[nodiscard]] std::byte* at(std::int64_t term, std::int64_t output) const;

  /// Whether its blocks run across the outputs. No product reads that, so it has to be repacked.
  [[nodiscard]] bool has_crosswise_blocks() const {
    return order == Order::transposed_panels && format->block_terms > 1;
  }

  /// How a kernel reads it. With crosswise blocks, only a packing kernel does.
  [[nodiscard]] RightLayout layout() const {
    if (order == Order::in_out) return RightLayout::in_out;
    return order == Order::panels || has_crosswise_blocks() ? RightLayout::packed
                                                            : RightLayout::out_in;
  }
  [[nodiscard]] Buffer<3> buffer() const;

  /// The depth with the zeros that fill the last block once it is packed.
  [[nodiscard]] std::int64_t padded_depth() const {
    return format->blocks(depth) * format->block_terms;
  }

  const WeightFormat* format = nullptr;  // null if it is left out
  Order order = Order::out_in;
  std::byte* data = nullptr;
  std::int64_t depth = 0, outputs = 0;
  std::int64_t stride = 0;  // between rows in elements, or between panels in blocks
  int least_exponent = 0;   // for products in pairs, as Packer gives it; 0 if it is not known
};

}  // namespace lull::detail
