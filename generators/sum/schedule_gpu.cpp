#include "sum/algorithm.h"

namespace lull::generators::gpu {

// A block finishes a few sums. Its threads each take every 32nd term, and meet in shared memory.
void schedule(Sum& op) {
  constexpr int kSumsPerBlock = 8;
  const Var group("group"), thread("thread");
  Func& output = op.output.stage;
  const bool adds_rows = op.form == Form::columns;
  const Var& kept = adds_rows ? op.column : op.row;
  const Var& shortened = adds_rows ? op.row : op.column;
  output.split(kept, group, thread, kSumsPerBlock, kGuarded)
      .reorder(thread, group, shortened)
      .gpu_threads(thread);
  const Var block = launch_grid(output, group, shortened);
  op.total.compute_at(output, thread).update().unroll(op.lanes);

  // Neighbouring threads read neighbouring values.
  const Var& x = adds_rows ? kept : op.lane;
  const Var& y = adds_rows ? op.lane : kept;
  op.strided.in()
      .compute_at(output, block)
      .store_in(Halide::MemoryType::GPUShared)
      .reorder(x, y)
      .gpu_threads(x, y);
  op.strided.compute_at(op.strided.in(), x).update().unroll(op.term, 8);
}

}  // namespace lull::generators::gpu
