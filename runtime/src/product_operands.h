#pragma once

#include "parameters.h"
#include "right_operand.h"

namespace lull::detail {

/// y = epilogue(left·right). The second of each pair belongs to a gated operation: forward it
/// shares the first's left, and for dx the two products are added.
struct ProductOperands {
  Pass pass{};
  std::array<Matrix, kMaxSides> left{};  // for weight_gradient, its transpose
  std::array<RightOperand, kMaxSides> right{};
  Matrix y{};

  // For the forward pass only.
  const Parameters* parameters = nullptr;
  std::array<Matrix, kMaxSides> bias{}, saved{};

  [[nodiscard]] int sides() const { return right[1].memory.is_present ? 2 : 1; }
  [[nodiscard]] std::int64_t depth() const { return right[0].depth; }

  /// What a part of the left operand is stored as.
  [[nodiscard]] Piece left_piece(std::int64_t row, std::int64_t rows, std::int64_t term,
                                 std::int64_t terms) const {
    return pass == Pass::weight_gradient ? Piece{term, row, terms, rows}
                                         : Piece{row, term, rows, terms};
  }

  /// Points a kernel that has the epilogue at a piece of the result.
  void describe_result(Arguments& arguments, const Piece& piece) const {
    arguments.positions = {piece.row * y.width + piece.column, 1, y.width};
    describe(arguments[Slot::y], y, piece);
    if (parameters == nullptr) return;
    parameters->describe(arguments, piece.column, piece.width, Form::columns);
    for (int side = 0; side < sides(); ++side) {
      describe(arguments[Slot::bias + side], bias[side], {0, piece.column, 1, piece.width});
      describe(arguments[Slot::saved + side], saved[side], piece);
    }
  }
};

}  // namespace lull::detail
