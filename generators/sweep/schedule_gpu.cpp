#include "sweep/schedule.h"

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

Var launch(Sweep& op, const Var& across, const Var& down) {
  op.output.stage.fuse(down, op.image, down);
  return launch_grid(op.output.stage, across, down);
}

/// Gives each thread of `level` its own copy of the stages.
void compute_in_registers(Sweep& op, std::vector<Func>& stages, const Halide::LoopLevel& level,
                          const Threads& threads) {
  for (Func& stage : stages) {
    stage.compute_at(level).store_in(MemoryType::Register);
    if (op.form == Form::columns) threads.vectorize(stage, op.column);
  }
}

/// A thread repeats along whichever axis keeps its channels the same.
void schedule_map(Sweep& op, const Threads& threads) {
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
  launch(op, across, down);
  compute_in_registers(op, op.channels.stages, {output, threads.x}, threads);
}

/// A thread owns one vector of partial sums, and keeps it in registers.
void sum_in_registers(Reduction& sum, const Var& first, const Halide::LoopLevel& level,
                      const Threads& threads) {
  sum.partial.compute_at(level).store_in(MemoryType::Register);
  threads.vectorize(sum.partial, first);
  Halide::Stage update = sum.partial.update();
  threads.vectorize(update, first);
  if (threads.vector > 1) update.reorder(threads.lane, sum.term);
  if (threads.repeats > 1) update.unroll(sum.term, threads.repeats);
}

void schedule_column_sums(Sweep& op, const Threads& threads) {
  const Var across("across"), down("down");
  const Expr width = threads.along(ceil_div(op.width, threads.vector));
  Func& output = op.output.stage;
  threads.vectorize(output, op.column);
  output
      .tile(op.column, op.block, across, down, threads.x, threads.y, width,
            max(threads.count / width, 1), kGuarded)
      .gpu_threads(threads.x, threads.y);
  launch(op, across, down);
  for (Reduction& sum : op.reductions)
    sum_in_registers(sum, op.column, {output, threads.x}, threads);
  compute_in_registers(op, op.block_stages, {output, threads.x}, threads);
  compute_in_registers(op, op.channels.stages, {output, threads.x}, threads);
}

/// The value that the thread `distance` away in a team has for `own`. Halide's gpu_lanes cannot do
/// it, as it fails on 64-bit indices.
Expr shuffled(const Expr& own, int distance, int team) {
  using Halide::Internal::Call;
  // Other teams of the warp may be out of range, and waiting at the barrier. Halide would move a
  // pure call to the host.
  const Expr place =
      Call::make(Halide::Int(32), "llvm.nvvm.read.ptx.sreg.laneid", {}, Call::Extern);
  const Expr members = Expr((1 << team) - 1) << (place & -team);
  return Call::make(own.type(), "llvm.nvvm.shfl.sync.bfly.f32", {members, own, distance, kWarp - 1},
                    Call::PureExtern);
}

bool uses_shuffles(const Knobs& knobs) {
  return knobs.contains("shuffle") && knobs.at("shuffle") == 1;
}

/// A team of threads takes a block of a row. They meet in shared memory, and the first adds up.
void schedule_row_sums(Sweep& op, const Threads& threads, bool shuffles) {
  const Var across("across"), down("down");
  const int teams = threads.count / (op.lanes / threads.vector);
  Func& output = op.output.stage;
  const Expr width = even_block(output.output_buffers()[0].dim(1).extent(), teams);
  const auto give_to_first_threads = [&](Func& stage) {
    stage.split(op.block, op.block, threads.x, 1)
        .reorder(threads.x, op.block, op.row)
        .gpu_threads(threads.x, op.block, op.row);
  };
  output
      .tile(op.block, op.row, across, down, op.block, op.row, width, max(teams / width, 1),
            kGuarded)
      .reorder(op.block, op.row, across, down);
  give_to_first_threads(output);
  const Var grid = launch(op, across, down);

  for (Func& stage : op.block_stages)
    give_to_first_threads(stage.compute_at(output, grid).store_in(MemoryType::GPUShared));
  for (Reduction& sum : op.reductions) {
    // With shuffles, all threads take part in the halvings that span threads.
    const int spanning = std::countr_zero(static_cast<unsigned>(op.lanes / threads.vector));
    Func shared =
        shuffles ? sum.halves[spanning - 1].bound(op.lane, 0, op.lanes) : sum.partial.in();
    shared.compute_at(output, grid).store_in(MemoryType::GPUShared);
    threads.vectorize(shared, op.lane);
    shared.reorder(op.lane, op.block, op.row).gpu_threads(op.lane, op.block, op.row);
    sum_in_registers(sum, op.lane, {shared, op.lane}, threads);
    compute_in_registers(op, op.channels.stages, {shared, op.lane}, threads);
  }
}

}  // namespace

Space sweep_space(const SweepTraits& sweep, bool has_shuffles) {
  const bool is_wide = sweep.shape_class == SweepClass::aligned;
  const int repeats = !is_wide ? 4 : sweep.is_forward ? 2 : 1;
  Space space{{{"threads", {128, 256}, 128}, {"repeats", {1, 2, 4}, repeats}}};
  // Without wide loads a team may be larger than a warp.
  if (has_shuffles && is_wide && sweep.sums_rows()) space.knobs.push_back({"shuffle", {0, 1}, 0});
  return space;
}

SweepOptions sweep_options(DType dtype, const Knobs& knobs) {
  SweepOptions options{.lanes = detail::gpu_summation(dtype).lanes};
  if (!uses_shuffles(knobs)) return options;
  options.exchange = [vector = wide_lanes(dtype), lanes = options.lanes](const Expr& own,
                                                                         int distance) {
    return distance < vector ? Expr() : shuffled(own, distance / vector, lanes / vector);
  };
  return options;
}

void schedule(Sweep& op, SweepClass shape_class, const Knobs& knobs) {
  op.output.is_wide = shape_class == SweepClass::aligned;
  const Threads threads{knobs.at("threads"), op.output.is_wide ? wide_lanes(op.dtype) : 1,
                        knobs.at("repeats")};
  if (op.reductions.empty()) {
    schedule_map(op, threads);
  } else if (op.form == Form::columns) {
    schedule_column_sums(op, threads);
  } else {
    schedule_row_sums(op, threads, uses_shuffles(knobs));
  }
}

}  // namespace lull::generators::gpu
