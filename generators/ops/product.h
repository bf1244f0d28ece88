// Matrix products with their epilogue: linear and gated_linear forward, and the activation-free
// products of their backward passes.
#pragma once

#include "ops/channels.h"
#include "ops/product_panels.h"

namespace lull::generators {

/// The order of a dot product: runs of `run` terms are dealt out to `lanes` blocks in turn.
struct Dots {
  int lanes = 0;
  int run = 0;
};

/// One product left·right. A gated operation has two.
struct Side {
  Panels right;
  Func left{"left"};    // (k, row); rows past the last repeat it, so a register tile may overhang
  Func block{"block"};  // (lane, panel, row, block index): kDepthBlock terms, summed in order
  Func total{"total"};  // (lane, panel, row): the blocks, summed in order

  // For dot products.
  Func left_terms{"left_terms"};  // `left`, and 0 from k = depth on
  Func turned{"turned"};  // a copy of `block`, for the schedule to hand from lanes to outputs
};

struct Product {
  Product(const KernelKey& key, const Activation& activation, Dots dot_order);

  Operands operands;
  ShapeClass shape_class;
  Dots dots;  // empty unless the key uses them
  Expr rows, depth, outputs;
  Var column{"column"}, row{"row"}, lane{"lane"}, panel{"panel"}, k{"k"},
      block_index{"block_index"};
  RDom term;    // within a block; for dots, x is within a run and y counts the runs
  RDom blocks;  // undefined for shallow products, which have only one
  std::vector<Side> sides;

  Channels channels;
  Output output;  // (column, row)

 private:
  Side multiply(const KernelKey& key, int side);
  void sum_blocks(Side& product, Halide::Type type) const;
  void sum_dots(Side& product) const;
};

}  // namespace lull::generators
