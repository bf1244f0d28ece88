#include "schedules/cpu.h"

namespace lull::generators::cpu {
namespace {

using detail::kPanelWidth;
using Halide::MemoryType;

constexpr auto kMasked = Halide::TailStrategy::GuardWithIf;

}  // namespace

Space pack_space(const KernelKey& key) {
  if (key.form == Form::in_out)
    return {{{"ahead", {0, 4, 8, 16, 32}, 8}, {"words", {1, 2, 4, 8}, 2}}};
  return {{{"ahead", {0, 2, 4, 8}, 0}}};
}

void schedule(Pack& op, const Knobs& knobs, const Machine& /*machine*/) {
  Func& output = op.output.stage;
  output.bound(op.lane, 0, kPanelWidth)
      .vectorize(op.lane)
      .output_buffer()
      .dim(1)
      .set_stride(kPanelWidth);
  if (knobs.at("ahead") > 0) op.output.read_ahead.push_back({Slot::weight, 1, knobs.at("ahead")});

  const Var group("group"), step("step");
  if (!op.square.defined()) {
    // The source is read along its rows, across many panels.
    constexpr int kPanelsPerTask = 32;
    const Var task("task");
    output
        .tile(op.panel, op.word, task, group, op.panel, step, kPanelsPerTask, knobs.at("words"),
              kMasked)
        .reorder(op.lane, step, op.panel, group, task)
        .unroll(step)
        .parallel(task);
    return;
  }

  // Rows are loaded whole and stored as columns, which becomes a transpose in registers.
  output.split(op.word, group, step, kPanelWidth, kMasked).unroll(step).parallel(op.panel);
  op.square.compute_at(output, group)
      .bound(op.word, 0, kPanelWidth)
      .bound(op.lane, 0, kPanelWidth)
      .reorder_storage(op.lane, op.word, op.group, op.panel)
      .store_in(MemoryType::Register)
      .vectorize(op.word)
      .unroll(op.lane);
  if (op.terms_per_word == 1) return;
  op.words.compute_at(output, group)
      .store_in(MemoryType::Register)
      .bound_extent(op.word, kPanelWidth)
      .bound(op.lane, 0, kPanelWidth)
      .vectorize(op.word)
      .unroll(op.lane);
  op.line.compute_at(op.words, op.lane)
      .store_in(MemoryType::Register)
      .bound_extent(op.k, 2 * kPanelWidth)
      .vectorize(op.k, op.run)
      .unroll(op.k);
}

void schedule(Convert& op, const Knobs& /*knobs*/, const Machine& machine) {
  Func& output = op.output.stage;
  output.vectorize(op.column, (op.line.defined() ? 1 : 2) * machine.lanes, kMasked);
  if (!op.line.defined()) return;
  op.line.compute_at(output, op.column)
      .store_in(MemoryType::Register)
      .bound_extent(op.column, 2 * machine.lanes)
      .vectorize(op.column);
}

void schedule(Least& op, const Knobs& /*knobs*/, const Machine& /*machine*/) {
  op.by_lane.compute_root().store_in(MemoryType::Register).vectorize(op.lane);
  op.by_lane.update().reorder(op.lane, op.step).vectorize(op.lane);
  op.overall.compute_root().update().atomic().vectorize(op.lanes);
}

}  // namespace lull::generators::cpu
