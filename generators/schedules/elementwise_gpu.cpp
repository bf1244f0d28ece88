#include "schedules/gpu.h"

namespace lull::generators::gpu {
namespace {

using Halide::MemoryType;

/// A thread takes `vector` columns at a time: one wide load if the operands are aligned, else one.
struct Threads {
  int count;
  int vector;
  int repeats;
  Var x{"thread_x"}, y{"thread_y"}, lane{"vector"};

  /// Splits off the vector. Aligned rows are whole vectors, so there is no tail.
  template <class Stage>
  void vectorize(Stage&& stage, const Var& column) const {
    if (vector > 1)
      stage.split(column, column, lane, vector, Halide::TailStrategy::RoundUp).vectorize(lane);
  }

  /// How many threads lie along a row of `steps`: equal blocks, in whole cache lines.
  [[nodiscard]] Expr along(const Expr& steps) const {
    return ceil_div(even_block(steps, count), 8) * 8;
  }
};

void compute_channels(Elementwise& op, const Threads& threads) {
  for (Func& stage : op.channels.stages) {
    stage.compute_at(op.output.stage, threads.x).store_in(MemoryType::Register);
    if (op.form == Form::columns) threads.vectorize(stage, op.column);
  }
}

/// A thread repeats along whichever axis keeps its channels the same.
void schedule_map(Elementwise& op, const Threads& threads) {
  const Var across("across"), down("down"), repeat("repeat");
  Func& output = op.output.stage;
  const bool by_rows = op.form == Form::rows;
  const Expr width =
      threads.along(ceil_div(op.width, threads.vector * (by_rows ? threads.repeats : 1)));
  threads.vectorize(output, op.column);
  output.split(op.column, across, threads.x, width, kGuarded);
  if (by_rows) {
    output.split(across, across, repeat, threads.repeats, kGuarded);
  } else {
    output.split(op.row, op.row, repeat, threads.repeats, kGuarded);
  }
  output.split(op.row, down, threads.y, max(threads.count / width, 1), kGuarded)
      .reorder(repeat, threads.x, threads.y, across, down)
      .unroll(repeat)
      .gpu_threads(threads.x, threads.y);
  launch_grid(output, across, down);
}

/// A thread owns one vector of partial sums, and keeps it in registers.
void schedule_sums(Elementwise& op, const KernelKey& key, const Threads& threads) {
  const Var across("across"), down("down");
  Func& output = op.output.stage;
  const Var& first = op.form == Form::rows ? op.lane : op.column;
  threads.vectorize(output, first);
  if (op.form == Form::rows) {
    const Var z("thread_z");
    const int lanes = gpu_summation(key.dtype).lanes;
    const int teams = threads.count / (lanes / threads.vector);
    const Expr width = even_block(output.output_buffers()[0].dim(1).extent(), teams);
    output.bound(op.lane, 0, lanes)
        .rename(op.lane, threads.x)
        .tile(op.block, op.row, across, down, threads.y, z, width, max(teams / width, 1), kGuarded)
        .gpu_threads(threads.x, threads.y, z);
  } else {
    const Expr width = threads.along(ceil_div(op.width, threads.vector));
    output
        .tile(op.column, op.block, across, down, threads.x, threads.y, width,
              max(threads.count / width, 1), kGuarded)
        .gpu_threads(threads.x, threads.y);
  }
  launch_grid(output, across, down);

  op.sums.compute_at(output, threads.x).store_in(MemoryType::Register);
  threads.vectorize(op.sums, first);
  Halide::Stage update = op.sums.update();
  threads.vectorize(update, first);
  if (threads.vector > 1) update.reorder(threads.lane, op.term);
  if (threads.repeats > 1) update.unroll(op.term, threads.repeats);
}

}  // namespace

Space elementwise_space(const KernelKey& key) {
  const int repeats = key.shape_class != ShapeClass::aligned ? 4
                      : key.pass == Pass::forward            ? 2
                                                             : 1;
  return {{{"threads", {128, 256}, 128}, {"repeats", {1, 2, 4}, repeats}}};
}

void schedule(Elementwise& op, const KernelKey& key, const Knobs& knobs) {
  op.output.is_wide = key.shape_class == ShapeClass::aligned;
  const Threads threads{knobs.at("threads"), op.output.is_wide ? wide_lanes(key.dtype) : 1,
                        knobs.at("repeats")};
  if (op.sums.defined()) {
    schedule_sums(op, key, threads);
  } else {
    schedule_map(op, threads);
  }
  compute_channels(op, threads);
}

}  // namespace lull::generators::gpu
