#include "sweep/schedule.h"

namespace lull::generators::cpu {
namespace {

using Halide::RVar;

/// Elements per job: enough to hide the call, few enough to share a small tensor out evenly.
constexpr int kJobSize = 8192;
constexpr int kJobRows = 128;

/// Rows in a job of the rows form. The bound keeps their channels' terms on the stack.
Expr rows_in_job(const Sweep& op) { return clamp(kJobSize / op.width, 1, 2 * kJobRows); }

/// Makes a job of each (across, down, image), and computes the channels' terms for it.
Var make_jobs(Sweep& op, const Var& across, const Var& down, int vector) {
  const Var job("job");
  Func& output = op.output.stage;
  output.fuse(across, down, job).fuse(job, op.image, job).parallel(job);
  for (Func& stage : op.channels.stages) {
    if (op.channels.cycles) {
      stage.compute_at(output, op.row);
    } else {
      stage.compute_at(output, job).vectorize(op.kept(), vector, kMasked);
    }
  }
  return job;
}

void schedule_map(Sweep& op, const Knobs& knobs, const Registers& registers) {
  const Var across("across"), step("step"), lane("lane"), down("down"), turn("turn");
  const int vector = knobs.at("vectors") * registers.lanes;
  Func& output = op.output.stage;
  // Vectors are split off first. The other way round, a narrow job runs on with empty masks.
  output.split(op.column, step, lane, vector, kMasked).vectorize(lane);
  if (op.form == Form::rows) {
    output.split(step, across, step, kJobSize / vector, kMasked)
        .split(op.row, down, op.row, rows_in_job(op), kMasked)
        .reorder(lane, step, op.row, across, down);
  } else {
    // A job computes what depends only on the column once, so it takes many rows.
    const int rows = knobs.at("rows");
    const Expr turns =
        even_block(ceil_div(op.height, rows), kJobRows / rows, op.operands.threads());
    output.split(step, across, step, knobs.at("columns") / vector, kMasked)
        .split(op.row, turn, op.row, rows, kMasked)
        .split(turn, down, turn, turns, kMasked)
        .reorder(lane, op.row, step, turn, across, down);
  }
  make_jobs(op, across, down, op.form == Form::rows ? registers.lanes : vector);

  if (op.channels.is_unit.defined()) output.specialize(op.channels.is_unit);
}

void schedule_column_sums(Sweep& op, const Knobs& knobs, const Registers& registers) {
  const Var across("across"), step("step"), lane("lane");
  const RVar turn("turn"), row("row");
  const int vector = knobs.at("vectors") * registers.lanes;
  Func& output = op.output.stage;
  output.split(op.column, step, lane, vector, kMasked)
      .split(step, across, step, knobs.at("columns") / vector, kMasked)
      .vectorize(lane);
  const Var job = make_jobs(op, across, op.block, vector);
  for (auto& [partial, term, halves] : op.reductions) {
    partial.compute_at(output, job).vectorize(op.column, vector, Halide::TailStrategy::RoundUp);
    partial.update()
        .split(op.column, step, lane, vector, kMasked)
        .split(term, turn, row, knobs.at("rows"))
        .reorder(lane, row, step, turn)
        .vectorize(lane);
  }
  for (Func& stage : op.block_stages)
    stage.compute_at(output, job).vectorize(op.column, vector, kMasked);
}

void schedule_row_sums(Sweep& op, const Knobs& knobs, const Registers& registers) {
  const Var across("across"), down("down"), turn("turn");
  Func& output = op.output.stage;
  output.split(op.block, across, op.block, kJobSize / (op.lanes * op.terms_per_sum), kMasked)
      .split(op.row, down, op.row, rows_in_job(op), kMasked)
      .reorder(op.row, op.block, across, down);
  make_jobs(op, across, down, registers.lanes);
  // Each row's sum ends in a long chain of additions. Doing all rows of one stage before the next
  // lets those chains overlap.
  for (Func& stage : op.block_stages) stage.compute_at(output, op.block);
  for (std::size_t i = 0; i < op.reductions.size(); ++i) {
    auto& [partial, term, halves] = op.reductions[i];
    const Halide::LoopLevel level(i < op.block_stages.size() ? op.block_stages[i] : output, op.row);
    partial.compute_at(level).store_in(Halide::MemoryType::Register).vectorize(op.lane);
    // The algorithm fixes the lanes. Where they are too many for the registers, they take turns.
    partial.update()
        .split(op.lane, turn, op.lane, knobs.at("vectors") * registers.lanes)
        .reorder(op.lane, term, turn)
        .vectorize(op.lane)
        .unroll(turn);
    for (Func& half : std::span(halves).first(halves.size() - 1))
      half.compute_at(level).store_in(Halide::MemoryType::Register).vectorize(op.lane);
  }
}

}  // namespace

Space sweep_space(const SweepTraits& sweep, const Registers& registers) {
  // More vectors in flight hide more latency, until they spill. Each needs at least four registers.
  Knob vectors{"vectors", {1, 2, 4, 8}, registers.count / 16};
  const int most =
      sweep.sums_rows() ? detail::kCpuSummation.lanes / registers.lanes : registers.count / 4;
  std::erase_if(vectors.values, [&](int count) { return count > most; });
  Space space{{vectors}};
  if (sweep.form == Form::columns) {
    space.knobs.push_back({"rows", {1, 2, 4, 8}, 1});
    space.knobs.push_back({"columns", {256, 512, 1024, 2048, 4096}, 1024});
  }
  return space;
}

void schedule(Sweep& op, const Knobs& knobs, const Registers& registers) {
  if (op.reductions.empty()) {
    schedule_map(op, knobs, registers);
  } else if (op.form == Form::columns) {
    schedule_column_sums(op, knobs, registers);
  } else {
    return schedule_row_sums(op, knobs, registers);  // its tails are in registers, at full width
  }
  if (knobs.at("vectors") > 1) op.output.tail_lanes = registers.lanes;
}

}  // namespace lull::generators::cpu
