// activate and gate, forward and backward. The first stage of a linear backward pass is the same
// algorithm, with sums for the biases added. A linear forward pass is a product's epilogue alone.
#pragma once

#include "ops/channels.h"

namespace lull::generators {

/// Operands are [row][column] matrices.
struct Elementwise {
  Elementwise(const KernelKey& key, const Activation& activation, detail::Summation summation);

  Operands operands;
  Form form;
  Var column{"column"}, row{"row"};
  Channels channels;
  Expr width, height;

  /// Without sums, the output is y or dx at (column, row). With them, it is the partial sums: the
  /// trainable parameters' and then the biases'. dx is then written on the way.
  Output output;

  /// Undefined without sums. In the columns form, sums(column, block) covers a block of rows. In
  /// the rows form, sums(lane, block, row) covers every `lanes`-th element of a block of columns.
  Func sums;
  Var lane{"lane"}, block{"block"};
  RDom term;
};

}  // namespace lull::generators
