#pragma once

#include "checker.h"
#include "lull/weight.h"

namespace lull::detail {

/// The right-hand operand of a product, `depth` by `outputs`, as the kernels' Panels read it.
struct RightOperand {
  /// From a matrix whose rows are the outputs (out_in) or the terms (in_out).
  static RightOperand from(const Matrix& matrix, Form form);

  [[nodiscard]] RightOperand transposed() const;

  /// The same sizes as panels at `data`.
  [[nodiscard]] RightOperand packed_at(void* data) const;

  /// The terms and outputs of `piece`'s rows and columns. It starts at multiples of kPanelWidth.
  [[nodiscard]] RightOperand part(const Piece& piece) const;

  void describe(Buffer& buffer) const;

  /// Where one value of a packed operand is. The earlier term of a pair is its word's upper half.
  [[nodiscard]] const std::byte* in_panels(std::int64_t term, std::int64_t output) const {
    const std::int64_t lane = output % kPanelWidth;
    return memory.at(output / kPanelWidth,
                     terms_per_word(memory.dtype) == 1
                         ? term * kPanelWidth + lane
                         : (term / 2 * kPanelWidth + lane) * 2 + 1 - term % 2);
  }

  /// The depth with the 0 that fills the last word of a panel.
  [[nodiscard]] std::int64_t padded_depth() const {
    return depth + depth % terms_per_word(memory.dtype);
  }

  Matrix memory;  // when packed, a row for each panel
  Form form = Form::out_in;
  std::int64_t depth = 0, outputs = 0;
  std::int64_t group_stride = kPanelWidth;  // for out_in, from one kPanelWidth of terms to the next
  bool has_paired_outputs = false;  // the transpose of packed bf16, which has a row for each two
  int least_exponent = 0;  // of packed bf16, as least_exponent() gives it; 0 if that is not known
};

struct CheckedWeight {
  RightOperand right;
  WeightLayout layout;  // that of its gradient

  [[nodiscard]] Shape shape() const {
    return layout == WeightLayout::out_in ? Shape{right.outputs, right.depth}
                                          : Shape{right.depth, right.outputs};
  }
};

CheckedWeight check_weight(Checker& checker, const char* name, const Weight& weight);

}  // namespace lull::detail

struct lull::PackedWeight::Contents {
  std::shared_ptr<void> memory;
  std::size_t bytes = 0;
  bool is_on_device = false;
  detail::CheckedWeight weight;
};
