#include "schedules/cpu.h"

namespace lull::generators::cpu {
namespace {

constexpr auto kMasked = Halide::TailStrategy::GuardWithIf;

}  // namespace

void schedule(Statistics& op, const Knobs& /*knobs*/, const Machine& machine) {
  constexpr int kGroupsPerTask = 128;
  const Var strip("strip"), step("step"), lane("lane"), task("task");
  Func& output = op.output.stage;
  output.split(op.group, step, lane, machine.lanes, kMasked)
      .split(step, strip, step, kGroupsPerTask / machine.lanes, kMasked)
      .vectorize(lane)
      .fuse(strip, op.set, task)
      .parallel(task);
  for (Func& stage : op.over_blocks) {
    stage.compute_at(output, task).vectorize(op.member, machine.lanes, kMasked);
    stage.update().reorder(op.member, op.blocks).vectorize(op.member, machine.lanes, kMasked);
  }
  for (Func& stage : op.over_members) {
    stage.compute_at(output, task).vectorize(op.group, machine.lanes, kMasked);
    stage.update().specialize(op.is_one_to_one).vectorize(op.group, machine.lanes, kMasked);
  }
}

void schedule(Spread& op, const Knobs& /*knobs*/, const Machine& machine) {
  op.output.stage.vectorize(op.member, machine.lanes, kMasked);
}

}  // namespace lull::generators::cpu
