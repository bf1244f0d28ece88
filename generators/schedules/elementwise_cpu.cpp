#include "schedules/cpu.h"

namespace lull::generators::cpu {
namespace {

using Halide::LoopLevel;
using Halide::RVar;

// Tails are masked, never recomputed: the output may be the input, and also_store must stay in
// range.
constexpr auto kMasked = Halide::TailStrategy::GuardWithIf;

/// Elements per task: enough to hide the call, few enough to share a small tensor out evenly.
constexpr int kTaskSize = 8192;
constexpr int kTaskRows = 128;

void compute_channels(Elementwise& op, const LoopLevel& level, int vector) {
  for (Func& stage : op.channels.stages) {
    stage.compute_at(level);
    if (op.form == Form::columns) stage.vectorize(op.column, vector, kMasked);
  }
}

void schedule_map(Elementwise& op, const Knobs& knobs, int vector) {
  const Var strip("strip"), step("step"), lane("lane"), band("band"), pass("pass"), task("task");
  Func& output = op.output.stage;
  // Vectors are split off first. The other way round, a short strip runs on with empty masks.
  output.split(op.column, step, lane, vector, kMasked);
  if (op.form == Form::rows) {
    output.split(step, strip, step, kTaskSize / vector, kMasked)
        .split(op.row, band, op.row, max(kTaskSize / op.width, 1), kMasked)
        .reorder(lane, step, op.row, strip, band);
    compute_channels(op, {output, op.row}, vector);
  } else {
    // A task computes what depends only on the column once, so it takes many rows.
    const int rows = knobs.at("rows");
    const Expr passes = even_block(ceil_div(op.height, rows), kTaskRows / rows,
                                   op.operands.integer(Integer::threads));
    output.split(step, strip, step, knobs.at("strip") / vector, kMasked)
        .split(op.row, pass, op.row, rows, kMasked)
        .split(pass, band, pass, passes, kMasked)
        .reorder(lane, op.row, step, pass, strip, band);
    compute_channels(op, {output, task}, vector);
  }
  output.vectorize(lane).fuse(strip, band, task).parallel(task);
}

void schedule_column_sums(Elementwise& op, const Knobs& knobs, int vector) {
  const Var strip("strip"), step("step"), lane("lane"), task("task");
  const RVar pass("pass"), row("row");
  Func& output = op.output.stage;
  output.split(op.column, step, lane, vector, kMasked)
      .split(step, strip, step, knobs.at("strip") / vector, kMasked)
      .vectorize(lane)
      .fuse(strip, op.block, task)
      .parallel(task);
  op.sums.compute_at(output, task).vectorize(op.column, vector, Halide::TailStrategy::RoundUp);
  op.sums.update()
      .split(op.column, step, lane, vector, kMasked)
      .split(op.term, pass, row, knobs.at("rows"))
      .reorder(lane, row, step, pass)
      .vectorize(lane);
  compute_channels(op, {output, task}, vector);
}

void schedule_row_sums(Elementwise& op) {
  const Var strip("strip"), band("band"), task("task");
  constexpr auto kSummation = detail::kCpuSummation;
  Func& output = op.output.stage;
  output.bound(op.lane, 0, kSummation.lanes)
      .vectorize(op.lane)
      .split(op.block, strip, op.block, kTaskSize / (kSummation.lanes * kSummation.terms), kMasked)
      .split(op.row, band, op.row, max(kTaskSize / op.width, 1), kMasked)
      .reorder(op.lane, op.block, op.row, strip, band)
      .fuse(strip, band, task)
      .parallel(task);
  op.sums.compute_at(output, op.block).vectorize(op.lane).update().vectorize(op.lane);
  compute_channels(op, {output, op.row}, kSummation.lanes);
}

}  // namespace

Space elementwise_space(const KernelKey& key) {
  const Knob vectors{"vectors", {1, 2, 4, 8}, 2};
  if (key.form == Form::columns) {
    return {{vectors,
             {"ahead", {0, 1, 2}, key.shape_class == ShapeClass::streaming ? 1 : 0},
             {"rows", {1, 2, 4, 8}, 1},
             {"strip", {256, 512, 1024, 2048, 4096}, 1024}}};
  }
  // With sums, the width of a row's vector is part of the algorithm.
  return key.pass == Pass::backward_parameters ? Space{} : Space{{vectors}};
}

void schedule(Elementwise& op, const Knobs& knobs, const Machine& machine) {
  if (op.sums.defined() && op.form == Form::rows) {
    schedule_row_sums(op);
    return;
  }
  if (knobs.contains("ahead") && knobs.at("ahead") > 0) {
    // The hardware loses the stream at the end of each strip.
    for (const Slot slot : {Slot::x, Slot::x + 1, Slot::dy, Slot::y, Slot::y + 1}) {
      op.output.read_ahead.push_back({slot, 1, knobs.at("ahead")});
    }
  }
  const int vector = knobs.at("vectors") * machine.lanes;
  if (op.sums.defined()) {
    schedule_column_sums(op, knobs, vector);
  } else {
    schedule_map(op, knobs, vector);
  }
}

}  // namespace lull::generators::cpu
