// The GPU schedules. By default they use blocks, threads and shared memory only, so OpenCL runs
// them too.
#pragma once

#include "ops/product.h"
#include "ops/statistics.h"
#include "ops/sum.h"
#include "ops/sweep.h"
#include "schedules/knobs.h"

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

Space sweep_space(const KernelKey& key, bool has_shuffles);
void schedule(Sweep& op, const KernelKey& key, const Knobs& knobs);

Space product_space(const KernelKey& key, bool has_cublas);
void schedule(Product& op, const KernelKey& key, const Knobs& knobs);

void schedule(Statistics& op, const KernelKey& key, const Knobs& knobs);
void schedule(Spread& op, const KernelKey& key, const Knobs& knobs);
void schedule(Sum& op, const KernelKey& key, const Knobs& knobs);

}  // namespace lull::generators::gpu
