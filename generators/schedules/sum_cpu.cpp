#include "schedules/cpu.h"

namespace lull::generators::cpu {

void schedule(Sum& op, const Knobs& /*knobs*/, const Machine& machine) {
  constexpr auto kMasked = Halide::TailStrategy::GuardWithIf;
  Func& output = op.output.stage;
  op.total.update().unroll(op.lanes);
  if (op.form == Form::rows) {
    op.strided.compute_at(output, op.column).vectorize(op.lane).update().vectorize(op.lane);
    output.parallel(op.row, 64, kMasked);
    return;
  }
  const Var strip("strip");
  output.vectorize(op.column, machine.lanes, kMasked)
      .split(op.column, strip, op.column, 256 / machine.lanes, kMasked)
      .parallel(strip);
  op.strided.compute_at(output, strip).vectorize(op.column, machine.lanes, kMasked);
  op.strided.update().reorder(op.column, op.term).vectorize(op.column, machine.lanes, kMasked);
}

}  // namespace lull::generators::cpu
