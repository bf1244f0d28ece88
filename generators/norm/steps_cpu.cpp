#include "norm/steps.h"

namespace lull::generators::cpu {

void schedule(Statistics& op, const Registers& registers) {
  constexpr int kGroupsPerJob = 128;
  const Var across("across"), step("step"), lane("lane"), job("job");
  Func& output = op.output.stage;
  output.split(op.group, step, lane, registers.lanes, kMasked)
      .split(step, across, step, kGroupsPerJob / registers.lanes, kMasked)
      .vectorize(lane)
      .fuse(across, op.set, job)
      .parallel(job);
  for (Func& stage : op.over_blocks) {
    stage.compute_at(output, job).vectorize(op.member, registers.lanes, kMasked);
    stage.update().reorder(op.member, op.blocks).vectorize(op.member, registers.lanes, kMasked);
  }
  for (Func& stage : op.over_members) {
    stage.compute_at(output, job).vectorize(op.group, registers.lanes, kMasked);
    stage.update().specialize(op.is_one_to_one).vectorize(op.group, registers.lanes, kMasked);
  }
}

void schedule(Spread& op, const Registers& registers) {
  op.output.stage.vectorize(op.member, registers.lanes, kMasked);
}

}  // namespace lull::generators::cpu
