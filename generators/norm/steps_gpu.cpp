#include "norm/steps.h"

namespace lull::generators::gpu {

using Halide::MemoryType;

// One large image has few groups and many blocks of sums, so a team of threads shares a member's
// blocks and meets in shared memory. Members lie a run-time distance apart, so where a group has
// several, a block of threads takes one group.
void schedule(Statistics& op) {
  const bool has_members = !op.over_members.empty();
  const int team = has_members ? kWarp : 8;
  const Var across("across"), thread("thread"), share("share");
  Func& output = op.output.stage;
  output.split(op.group, across, thread, has_members ? 1 : 16, kGuarded).gpu_threads(thread);
  Halide::LoopLevel level(output, launch_grid(output, across, op.set));
  for (Func& stage : op.over_members) {
    stage.compute_at(level).store_in(MemoryType::GPUShared).gpu_threads(op.group);
    stage.update().reorder(op.group, op.set, op.members.x).gpu_threads(op.group);
    level = {stage, op.members.x};
  }
  for (Func& stage : op.over_blocks) {
    const Halide::RVar round("round"), place("place");
    Func shares =
        stage.update().split(op.blocks, round, place, team, kGuarded).rfactor(place, share);
    stage.compute_at(level).store_in(MemoryType::GPUShared).gpu_threads(op.member);
    stage.update().unroll(place).gpu_threads(op.member);
    Func shared = shares.in().compute_at(level).store_in(MemoryType::GPUShared);
    shared.gpu_threads(op.member, share);
    shares.compute_at(shared, op.member).update().unroll(round, 4, kGuarded);
  }
}

void schedule(Spread& op) {
  const Var across("across"), down("down"), x("thread_x"), y("thread_y");
  Func& output = op.output.stage;
  output.tile(op.member, op.group, across, down, x, y, 8, 16, kGuarded)
      .gpu_threads(x, y)
      .fuse(down, op.set, down);
  launch_grid(output, across, down);
}

}  // namespace lull::generators::gpu
