#include "schedules/cpu.h"

namespace lull::generators::cpu {
namespace {

using Halide::RVar;

// Tails are masked, never recomputed: the output may be the input, and also_store must stay in
// range.
constexpr auto kMasked = Halide::TailStrategy::GuardWithIf;

/// Elements per task: enough to hide the call, few enough to share a small tensor out evenly.
constexpr int kTaskSize = 8192;
constexpr int kTaskRows = 128;

/// Rows in a task of the rows form. The bound keeps their channels' terms on the stack.
Expr band_of(const Sweep& op) { return clamp(kTaskSize / op.width, 1, 2 * kTaskRows); }

/// Makes a task of each strip, band and image, and computes the channels' terms for it.
Var make_tasks(Sweep& op, const Var& strip, const Var& band, int vector) {
  const Var task("task");
  Func& output = op.output.stage;
  output.fuse(strip, band, task).fuse(task, op.image, task).parallel(task);
  for (Func& stage : op.channels.stages) {
    if (op.channels.cycles) {
      stage.compute_at(output, op.row);
    } else {
      stage.compute_at(output, task).vectorize(op.kept(), vector, kMasked);
    }
  }
  return task;
}

void schedule_map(Sweep& op, const Knobs& knobs, const Machine& machine) {
  const Var strip("strip"), step("step"), lane("lane"), band("band"), pass("pass");
  const int vector = knobs.at("vectors") * machine.lanes;
  Func& output = op.output.stage;
  // Vectors are split off first. The other way round, a short strip runs on with empty masks.
  output.split(op.column, step, lane, vector, kMasked).vectorize(lane);
  if (op.form == Form::rows) {
    output.split(step, strip, step, kTaskSize / vector, kMasked)
        .split(op.row, band, op.row, band_of(op), kMasked)
        .reorder(lane, step, op.row, strip, band);
  } else {
    // A task computes what depends only on the column once, so it takes many rows.
    const int rows = knobs.at("rows");
    const Expr passes = even_block(ceil_div(op.height, rows), kTaskRows / rows,
                                   op.operands.integer(Integer::threads));
    output.split(step, strip, step, knobs.at("strip") / vector, kMasked)
        .split(op.row, pass, op.row, rows, kMasked)
        .split(pass, band, pass, passes, kMasked)
        .reorder(lane, op.row, step, pass, strip, band);
  }
  make_tasks(op, strip, band, op.form == Form::rows ? machine.lanes : vector);

  // SiLU is the commonest Swish, and multiplying by its β would take a seventh of the time.
  const Expr is_unit = op.channels.is_unit();
  if (!op.is_forward || Halide::Internal::is_const(is_unit)) return;
  output.specialize(is_unit);
  Expr& value = output.function().definition().specializations().back().definition.values().front();
  value = op.channels.at_unit(value);
}

void schedule_column_sums(Sweep& op, const Knobs& knobs, const Machine& machine) {
  const Var strip("strip"), step("step"), lane("lane");
  const RVar pass("pass"), row("row");
  const int vector = knobs.at("vectors") * machine.lanes;
  Func& output = op.output.stage;
  output.split(op.column, step, lane, vector, kMasked)
      .split(step, strip, step, knobs.at("strip") / vector, kMasked)
      .vectorize(lane);
  const Var task = make_tasks(op, strip, op.block, vector);
  for (auto& [partial, term, combine, halves] : op.reductions) {
    partial.compute_at(output, task).vectorize(op.column, vector, Halide::TailStrategy::RoundUp);
    partial.update()
        .split(op.column, step, lane, vector, kMasked)
        .split(term, pass, row, knobs.at("rows"))
        .reorder(lane, row, step, pass)
        .vectorize(lane);
  }
  for (Func& stage : op.block_stages)
    stage.compute_at(output, task).vectorize(op.column, vector, kMasked);
}

void schedule_row_sums(Sweep& op, const Knobs& knobs, const Machine& machine) {
  const Var strip("strip"), band("band"), turn("turn");
  Func& output = op.output.stage;
  output.split(op.block, strip, op.block, kTaskSize / (op.lanes * op.terms_per_sum), kMasked)
      .split(op.row, band, op.row, band_of(op), kMasked)
      .reorder(op.row, op.block, strip, band);
  make_tasks(op, strip, band, machine.lanes);
  // Each row's sum ends in a long chain of additions. Doing all rows of one stage before the next
  // lets those chains overlap.
  for (Func& stage : op.block_stages) stage.compute_at(output, op.block);
  for (std::size_t i = 0; i < op.reductions.size(); ++i) {
    auto& [partial, term, combine, halves] = op.reductions[i];
    const Halide::LoopLevel level(i < op.block_stages.size() ? op.block_stages[i] : output, op.row);
    partial.compute_at(level).store_in(Halide::MemoryType::Register).vectorize(op.lane);
    // The algorithm fixes the lanes. Where they are too many for the registers, they take turns.
    partial.update()
        .split(op.lane, turn, op.lane, knobs.at("vectors") * machine.lanes)
        .reorder(op.lane, term, turn)
        .vectorize(op.lane)
        .unroll(turn);
    for (Func& half : std::span(halves).first(halves.size() - 1))
      half.compute_at(level).store_in(Halide::MemoryType::Register).vectorize(op.lane);
  }
}

}  // namespace

Space sweep_space(const KernelKey& key, const Machine& machine) {
  const bool is_activated = has_activation(key.op, key.pass);
  const bool is_map = key.pass == Pass::forward || key.pass == Pass::input_gradient ||
                      (key.pass == Pass::backward && !is_norm(key.op));
  // More vectors in flight hide more latency, until they spill. Each needs at least four registers.
  Knob vectors{"vectors", {1, 2, 4, 8}, machine.registers / 16};
  // A forward pass is one long chain with few values alive.
  if (key.pass == Pass::forward && (is_norm(key.op) || machine.lanes == 16)) vectors.preset *= 2;
  const int most = is_map || key.form == Form::columns
                       ? machine.registers / 4
                       : detail::summation_for(key.dtype, /*on_gpu=*/false).lanes / machine.lanes;
  std::erase_if(vectors.values, [&](int count) { return count > most; });
  Space space{{vectors}};
  if (key.form == Form::columns) {
    if (!is_norm(key.op))
      space.knobs.push_back({"ahead", {0, 1, 2}, key.shape_class == ShapeClass::streaming ? 1 : 0});
    space.knobs.push_back({"rows", {1, 2, 4, 8}, key.pass == Pass::moments ? 4 : 1});
    space.knobs.push_back({"strip", {256, 512, 1024, 2048, 4096}, 1024});
  }
  if (key.form == Form::rows && !is_norm(key.op))
    space.knobs.push_back({"along", {0, 512, 2048}, 512});
  if (is_norm(key.op) && is_activated) space.knobs.push_back({"lead", {0, 1, 2}, 1});
  return space;
}

void schedule(Sweep& op, const Knobs& knobs, const Machine& machine) {
  if (knobs.contains("ahead") && knobs.at("ahead") > 0) {
    // The hardware loses the stream at the end of each strip.
    for (const Slot slot : {Slot::x, Slot::x + 1, Slot::dy, Slot::y, Slot::y + 1}) {
      op.output.read_ahead.push_back({slot, 1, knobs.at("ahead")});
    }
  }
  if (knobs.contains("along") && knobs.at("along") > 0) {
    // The hardware stops at the end of each page.
    for (const Slot slot : {Slot::x, Slot::x + 1, Slot::dy, Slot::y, Slot::y + 1})
      op.output.read_ahead.push_back({slot, 0, knobs.at("along")});
  }
  if (knobs.contains("lead") && knobs.at("lead") > 0) {
    // The pipeline does not know of this argument. Lowering defines its name all the same.
    const Expr rows =
        Halide::Internal::Variable::make(Halide::Int(32), argument_name(Integer::lead));
    for (const Slot slot : {Slot::x, Slot::dy, Slot::y}) {
      if (slot != Slot::y || knobs.at("lead") == 2) op.output.read_ahead.push_back({slot, 1, rows});
    }
  }
  op.output.tail_lanes = machine.lanes;
  if (op.reductions.empty()) {
    schedule_map(op, knobs, machine);
  } else if (op.form == Form::columns) {
    schedule_column_sums(op, knobs, machine);
  } else {
    schedule_row_sums(op, knobs, machine);
  }
}

}  // namespace lull::generators::cpu
