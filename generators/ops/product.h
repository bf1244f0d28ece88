// Matrix products with their epilogue: linear and gated_linear forward, and the activation-free
// products of their backward passes.
#pragma once

#include "ops/channels.h"
#include "ops/product_panels.h"

namespace lull::generators {

/// One product left·right. A gated operation has two.
struct Side {
  Panels right;
  Func left{"left"};    // (k, row); rows past the last repeat it, so a register tile may overhang
  Func block{"block"};  // (lane, panel, row, block index): kDepthBlock terms, summed in order
  Func total{"total"};  // (lane, panel, row): the blocks, summed in order
  Func turned{"turned"};  // for dot products, a copy of `block` for the schedule to transpose
};

struct Product {
  Product(const KernelKey& key, const Activation& activation, int lanes);

  /// A few rows would not repay transposing an [out, in] weight. Their sums run along its rows as
  /// dot products: block i is then every `dot_lanes`-th term from the i-th.
  static bool uses_dots(const KernelKey& key) { return key.form == Form::out_in && (key.shape_class == ShapeClass::one_row || key.shape_class == ShapeClass::few_rows); }

  Operands operands;
  ShapeClass shape_class;
  int dot_lanes;  // 0 unless it uses dots
  Expr rows, depth, outputs;
  Var column{"column"}, row{"row"}, lane{"lane"}, panel{"panel"}, k{"k"}, block_index{"block_index"};
  RDom term;    // within a block
  RDom blocks;  // undefined for shallow products, which have only one
  std::vector<Side> sides;

  Channels channels;
  Output output;                 // (column, row)

 private:
  Side multiply(const KernelKey& key, int side);
  void sum_blocks(Side& product, Halide::Type type) const;
  void sum_dots(Side& product) const;
};

}  // namespace lull::generators
