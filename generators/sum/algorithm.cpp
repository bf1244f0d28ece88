#include "sum/algorithm.h"

namespace lull::generators {

Sum::Sum(Operands& operands, Form kept, int lane_count) : form(kept) {
  const auto& args = operands.bind<detail::SumArguments>();
  output.fields = {&args.totals};
  const Operand& x = operands.buffer(args.partials);
  const Expr block = operands.scalar(args.terms);
  const bool adds_rows = form == Form::columns;
  const Expr first = (adds_rows ? row : column) * block;
  const Expr count = min(block, x.extent(adds_rows ? 1 : 0) - first);

  term = RDom(0, ceil_div(block, lane_count), "term");
  const Expr within = term * lane_count + lane;
  term.where(likely(within < count));
  strided(lane, column, row) = Halide::cast<double>(0);
  strided(lane, column, row) +=
      Halide::cast<double>(adds_rows ? x(column, first + within) : x(first + within, row));

  lanes = RDom(0, lane_count, "lanes");
  total(column, row) = Halide::cast<double>(0);
  total(column, row) += strided(lanes, column, row);
  output.stage(column, row) = Halide::cast<float>(total(column, row));
}

}  // namespace lull::generators
