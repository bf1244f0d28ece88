// What all GPU schedules use. By default they need blocks, threads and shared memory only, so
// OpenCL runs them too.
#pragma once

#include "catalog/knobs.h"
#include "pipeline/output.h"

namespace lull::generators::gpu {

constexpr int kWarp = 32;
constexpr auto kGuarded = Halide::TailStrategy::GuardWithIf;

/// Launches a block for each (across, down). They share the grid's first axis, the only long one.
/// Guards are cheap on a GPU and code size is not, so loops are not split into steady parts and
/// tails.
inline Var launch_grid(Func& stage, const Var& across, const Var& down) {
  const Var block("grid");
  stage.fuse(across, down, block).gpu_blocks(block).never_partition_all();
  return block;
}

}  // namespace lull::generators::gpu
