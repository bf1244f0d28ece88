// Maps tensors and parameters of any allowed shape onto the two-dimensional elementwise kernels.
#pragma once

#include <optional>

#include "fold.h"
#include "parameters.h"

namespace lull::detail {

/// All of one shape. The second of a pair belongs to a gated operation.
struct ElementwiseOperands {
  std::array<Matrix, kMaxSides> x{};
  Matrix dy{};
  std::array<Matrix, kMaxSides> y{};  // or dx

  // For a linear operation: dbias backward, and the other two in the epilogue after cuBLASLt.
  std::array<float*, kMaxSides> dbias{};
  std::array<Matrix, kMaxSides> bias{}, saved{};
};

class ElementwiseCall {
 public:
  /// Finds the kernels and writes nothing. A linear operation means its epilogue alone, or the
  /// first stage of its backward pass, which also sums dx into dbias.
  ElementwiseCall(ContextState& context, Op op, Table<Kernel> kernels, Pass pass,
                  const ElementwiseOperands& operands, const Parameters& parameters);

  template <Op op>
  static ElementwiseCall plan(ContextState& context, Pass pass, const ElementwiseOperands& operands,
                              const Parameters& parameters) {
    return {context, op, kernels_of<op>(), pass, operands, parameters};
  }

  void run() const;

 private:
  void choose_view();
  [[nodiscard]] ShapeClass shape_class() const;
  [[nodiscard]] Summation choose_summation() const;

  /// The partial sums, a matrix for each term: [block][row] in the rows form, else [block][column].
  using Sums = std::array<Matrix, kMaxSums>;
  void run_rows(const Sums& sums) const;
  void run_columns(const Sums& sums) const;
  void run_piece(Arguments& arguments, std::int64_t slice, const Piece& piece) const;
  void fold(const Matrix& sums, Spread spread, float* totals) const;

  ContextState& context_;
  const ElementwiseOperands& operands_;
  const Parameters& parameters_;
  const Kernel* kernel_ = nullptr;
  std::optional<Fold> fold_;
  bool is_linear_;
  int parameter_sums_ = 0, bias_sums_ = 0;

  // The operands are seen as [rows_][slices_][width_], and each slice is one run of the kernel.
  Form form_ = Form::rows;
  Summation summation_{};
  std::int64_t rows_ = 0, slices_ = 1, width_ = 1;
  Spread channels_;  // in the rows form, of all parameters that are not scalars
};

}  // namespace lull::detail
