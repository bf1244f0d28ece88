#include "schedules/gpu.h"

namespace lull::generators::gpu {

// A thread finishes one group.
void schedule(Statistics& op, const KernelKey& /*key*/, const Knobs& /*knobs*/) {
  const Var across("across"), thread("thread");
  Func& output = op.output.stage;
  output.split(op.group, across, thread, 2 * kWarp, kGuarded).gpu_threads(thread);
  launch_grid(output, across, op.set);
  for (Func& stage : op.over_members) stage.compute_at(output, thread).update().unscheduled();
  for (Func& stage : op.over_blocks) {
    stage.compute_at(op.over_members.empty() ? Halide::LoopLevel(output, thread)
                                             : Halide::LoopLevel(op.over_members[0], op.members.x));
    stage.update().unscheduled();
  }
}

void schedule(Spread& op, const KernelKey& /*key*/, const Knobs& /*knobs*/) {
  const Var across("across"), down("down"), x("thread_x"), y("thread_y");
  Func& output = op.output.stage;
  output.tile(op.member, op.group, across, down, x, y, 8, 16, kGuarded)
      .gpu_threads(x, y)
      .fuse(down, op.set, down);
  launch_grid(output, across, down);
}

}  // namespace lull::generators::gpu
