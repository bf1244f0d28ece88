// Matrix products. abi/product.h says how a CPU's kernel and a GPU's differ.
#pragma once

#include "abi/product.h"
#include "pipeline/cpu.h"
#include "pipeline/gpu.h"
#include "product/panels.h"
#include "sweep/channels.h"

namespace lull::generators {

using detail::CpuProductKey;
using detail::GpuProductKey;
using detail::ProductClass;

/// The order of a dot product: runs of `run` terms are dealt out to `lanes` blocks in turn.
struct Dots {
  int lanes = 0;
  int run = 0;
};

/// One product left·right. A gated operation has two.
struct Side {
  Panels right;
  Func left{
      "left_operand"};  // (k, row); on a GPU rows past the last repeat it, so a tile may overhang
  Func block{"block"};  // (lane, panel, row, block index): kDepthBlock terms, summed in order
  Func total{"total"};  // (lane, panel, row): the blocks, summed in order; on a CPU only for dots

  // For dot products.
  Func left_terms{"left_terms"};  // `left`, and 0 from k = depth on
  Func turned{"turned"};  // a copy of `block`, for the schedule to hand from lanes to outputs
};

struct Product {
  Product(Operands& operands, const CpuProductKey& key, Dots dot_order);
  Product(Operands& operands, const GpuProductKey& key, Dots dot_order);

  const detail::WeightFormat& format;
  RightLayout layout;
  ProductClass shape_class;
  const AnyBuffer* weights = nullptr;  // on a CPU
  Dots dots;                           // empty unless the key uses them
  Expr rows, depth, outputs;
  Var column{"column"}, row{"row"}, lane{"lane"}, panel{"panel"}, k{"k"},
      block_index{"block_index"};
  RDom term;    // within a block: x is within a run or a block of the format, and y counts those
  RDom blocks;  // undefined for a GPU's shallow products, which have only one
  std::vector<Side> sides;

  Channels channels;
  Output output;  // (column, row)

 private:
  void define_terms(Operands& operands, const detail::ProductSizes& sizes, bool is_one_block);
  void add_side(Operands& operands, const Expr& left, const Buffer<3>& right);
  void sum_blocks(Side& product) const;
  void sum_dots(Side& product) const;
  Expr total_of(Side& product) const;

  int terms_per_step_ = 1;
};

namespace cpu {
Space product_space(const CpuProductKey& key, const Registers& registers);
void schedule(Product& op, const Knobs& knobs);
}  // namespace cpu

namespace gpu {
Space product_space(const GpuProductKey& key, bool has_cublas);
void schedule(Product& op, const Knobs& knobs);
}  // namespace gpu

}  // namespace lull::generators
