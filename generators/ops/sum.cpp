#include "ops/sum.h"

namespace lull::generators {

Sum::Sum(const KernelKey& key, int lane_count)
    : form(key.form), output{.stage = Func("output"), .slots = {Slot::y}} {
  const Operand& x = operands.buffer(Slot::x, 2, key.dtype);
  const Expr block = operands.integer(Integer::block);
  const Expr zero = Halide::cast<double>(0);
  total(column, row) = zero;
  if (form == Form::columns) {
    term = RDom(0, block, "term");
    term.where(term < x.extent(1) - row * block);
    total(column, row) += Halide::cast<double>(x(column, row * block + term));
  } else {
    term = RDom(0, ceil_div(block, lane_count), "term");
    const Expr within = term * lane_count + lane;
    term.where(within < min(block, x.extent(0) - column * block));
    strided(lane, column, row) = zero;
    strided(lane, column, row) += Halide::cast<double>(x(column * block + within, row));
    lanes = RDom(0, lane_count, "lanes");
    total(column, row) += strided(lanes, column, row);
  }
  output.stage(column, row) = Halide::cast<float>(total(column, row));
}

}  // namespace lull::generators
