#include "sum/algorithm.h"

namespace lull::generators::cpu {

void schedule(Sum& op, const Registers& registers) {
  Func& output = op.output.stage;
  op.total.update().unroll(op.lanes);
  if (op.form == Form::rows) {
    op.strided.compute_at(output, op.column).vectorize(op.lane).update().vectorize(op.lane);
    output.parallel(op.row, 64, kMasked);
    return;
  }
  const Var across("across");
  output.vectorize(op.column, registers.lanes, kMasked)
      .split(op.column, across, op.column, 256 / registers.lanes, kMasked)
      .parallel(across);
  op.strided.compute_at(output, across).vectorize(op.column, registers.lanes, kMasked);
  op.strided.update().reorder(op.column, op.term).vectorize(op.column, registers.lanes, kMasked);
}

}  // namespace lull::generators::cpu
