// Matrix products. A GPU's kernel is a whole product of linear or gated_linear, with its epilogue.
// A CPU's, product.forward, adds to f32 sums in the cache, which the runtime hands to the epilogue.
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
  Func left{"left"};    // (k, row); on a GPU rows past the last repeat it, so a tile may overhang
  Func block{"block"};  // (lane, panel, row, block index): kDepthBlock terms, summed in order
  Func total{"total"};  // (lane, panel, row): the blocks, summed in order; not for bare sums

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
  RDom term;    // within a block: x is within a run or a word, and y counts those
  RDom blocks;  // undefined for a GPU's shallow products, which have only one
  std::vector<Side> sides;

  Channels channels;
  Output output;  // (column, row)

 private:
  void define_terms(const KernelKey& key);
  Expr load_left(const KernelKey& key, int side);
  void sum_blocks(Side& product) const;
  void sum_dots(Side& product) const;
  void accumulate();
  void finish(const KernelKey& key);

  bool is_bare_;  // product.forward
  int terms_per_step_ = 1;
};

}  // namespace lull::generators
