// One pass over tensors of [image][row][column]. It maps each element, or it sums terms of the
// elements in blocks. Everything but the matrix products is made of sweeps.
#pragma once

#include "ops/channels.h"

namespace lull::generators {

/// An element. Only group norm and batch norm have more than one image.
struct Place {
  Expr column, row, image;
};

using Combine = Expr (*)(const Expr& total, const Expr& term);

/// The stages of one sum over a block.
struct Reduction {
  /// In the columns form (column, block, image), over a block of rows. In the rows form
  /// (lane, row, block, image), over every `lanes`-th element of a block of columns.
  Func partial{"partial"};
  RDom term;
  Combine combine;
  /// For the rows form: each has half the lanes of the one before, down to one.
  std::vector<Func> halves;
};

struct Sweep {
  using Terms = std::function<std::vector<Expr>(const Place&)>;

  /// How terms are combined.
  struct Monoid {
    float identity;
    Combine combine;
  };
  static const Monoid kSum;

  /// With `summation.terms` at 0 they are an argument of the kernel.
  Sweep(const KernelKey& key, const Activation& activation, detail::Summation summation,
        DType product_type);

  Operand& tensor(Slot slot, DType type) { return operands.buffer(slot, has_images ? 3 : 2, type); }
  [[nodiscard]] std::vector<Expr> index(const Place& at) const;
  Expr load(Slot slot, const Place& at) { return tensor(slot, dtype).load(index(at)); }

  /// The row or the column: the one that has a channel, and that sums keep apart.
  [[nodiscard]] Expr kept(const Place& at) const { return form == Form::rows ? at.row : at.column; }
  [[nodiscard]] Var kept() const { return form == Form::rows ? row : column; }
  [[nodiscard]] Place here() const { return {column, row, image}; }
  [[nodiscard]] Place start_of_block() const;

  Activated activate(const Expr& x, const Place& at);

  /// Makes the output `value`, an expression of here().
  void map(const Expr& value, DType type);

  /// Combines the terms in the first 1/`share` of each block. The results are of kept(), block and
  /// image.
  std::vector<Expr> reduce(const Terms& terms, const Monoid& monoid = kSum, int share = 1);

  /// How many elements such a part of the block has.
  [[nodiscard]] Expr count(int share = 1) const;

  /// A stage for `value`, a result of reduce, so that the terms of another can use it.
  Func per_block(const Expr& value);

  /// Makes the output such results, from Slot::sums + `first` on.
  void emit(const std::vector<Expr>& results, int first = 0);

  Operands operands;
  Form form;
  DType dtype;
  DType product_type;  // of what a linear operation's product gives or takes; for others, `dtype`
  bool is_forward, has_images;
  Var column{"column"}, row{"row"}, image{"image"}, block{"block"}, lane{"lane"};
  Channels channels;
  Expr width, height;
  int lanes;
  Expr terms_per_sum;

  std::vector<Reduction> reductions;  // none in a map
  std::vector<Func> block_stages;     // (kept, block, image), each of the reduction with its index
  Output output;                      // (column, row, image) in a map, else (kept, block, image)
};

}  // namespace lull::generators
