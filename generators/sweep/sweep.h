// One pass over tensors of [image][row][column]. It maps each element, or it sums terms of the
// elements in blocks. Everything but the matrix products is made of sweeps.
#pragma once

#include "abi/sweep.h"
#include "pipeline/output.h"
#include "sweep/channels.h"

namespace lull::generators {

using detail::Form;
using detail::SweepClass;

/// What a back end decides before a sweep is defined.
struct SweepOptions {
  int lanes;      // as in detail::Summation
  int terms = 0;  // likewise; 0 makes them an argument of the kernel
  bool has_unit_case = false;

  /// A faster way to what the lane `distance` further on has for `own`, or undefined.
  std::function<Expr(const Expr& own, int distance)> exchange{};
};

/// The stages of one sum over a block.
struct Reduction {
  /// In the columns form (column, block, image), over a block of rows. In the rows form
  /// (lane, row, block, image), over every `lanes`-th element of a block of columns.
  Func partial{"partial"};
  RDom term;
  /// For the rows form: each has half the lanes of the one before, down to one.
  std::vector<Func> halves;
};

struct Sweep {
  using Terms = std::function<std::vector<Expr>(Element&)>;

  /// How terms are combined.
  struct Monoid {
    float identity;
    Expr (*combine)(const Expr& total, const Expr& term);
  };
  static const Monoid kSum;

  /// What it runs over.
  struct Domain {
    Form form;
    DType dtype;              // the call's
    const AnyBuffer& tensor;  // one that is never left out
    DType tensor_type = dtype;
    bool has_images = false;
    const std::int32_t* terms = nullptr;  // the argument, in a sweep that has sums
  };

  Sweep(Operands& arguments, const SweepOptions& options, const Domain& domain);

  /// The row or the column: the one that has a channel, and that sums keep apart.
  [[nodiscard]] Expr kept(const Element& at) const {
    return form == Form::rows ? at.row : at.column;
  }
  [[nodiscard]] Var kept() const { return form == Form::rows ? row : column; }
  Element start_of_block();

  Activated activate(const Expr& x, const Element& at) {
    return channels.activate(x, kept(at), at);
  }

  /// Makes the output a `value` for each element.
  void map(const AnyBuffer& result, DType type, const std::function<Expr(Element&)>& value);

  /// Combines the terms in the first 1/`share` of each block. The results are of kept(), block and
  /// image.
  std::vector<Expr> reduce(const Terms& terms, const Monoid& monoid = kSum, int share = 1);

  /// How many elements such a part of the block has.
  [[nodiscard]] Expr count(int share = 1) const;

  /// A stage for `value`, a result of reduce, so that the terms of another can use it.
  Func per_block(const Expr& value);

  /// Makes the output such results, one for each of `fields`.
  void emit(std::vector<const AnyBuffer*> fields, const std::vector<Expr>& results);

  /// For a schedule, which picks among the `streams`.
  void prefetch(const Streams::Tensors& tensors, int dimension, const Expr& steps);

  Operands& operands;
  Form form;
  DType dtype;
  bool has_images;
  Var column{"column"}, row{"row"}, image{"image"}, block{"block"}, lane{"lane"};
  Channels channels;
  Expr width, height;
  int lanes;
  Expr terms_per_sum;

  Streams streams;
  Expr prefetch_rows;                 // where the runtime says how far ahead to look
  std::vector<Reduction> reductions;  // none in a map
  std::vector<Func> block_stages;     // (kept, block, image), each of the reduction with its index
  Output output;                      // (column, row, image) in a map, else (kept, block, image)

 private:
  Element element(const Expr& at_column, const Expr& at_row);

  decltype(SweepOptions::exchange) exchange_;
};

}  // namespace lull::generators
