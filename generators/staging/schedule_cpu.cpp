#include "staging/algorithm.h"

namespace lull::generators::cpu {
namespace {

using detail::kPanelWidth;
using Halide::MemoryType;

}  // namespace

Space pack_space(const detail::PackKey& key) {
  if (key.source == RightLayout::in_out)
    return {{{"prefetch", {0, 4, 8, 16, 32}, 8}, {"words", {1, 2, 4, 8}, 2}}};
  return {{{"prefetch", {0, 2, 4, 8}, 0}}};
}

void schedule(Pack& op, const Knobs& knobs) {
  Func& output = op.output.stage;
  output.bound(op.lane, 0, kPanelWidth)
      .vectorize(op.lane)
      .output_buffer()
      .dim(1)
      .set_stride(kPanelWidth);
  if (knobs.at("prefetch") > 0)
    op.output.prefetches.push_back({op.source, 1, knobs.at("prefetch")});

  const Var group("group"), step("step");
  if (!op.square.defined()) {
    // The source is read along its rows, across many panels.
    constexpr int kPanelsPerJob = 32;
    const Var job("job");
    output
        .tile(op.panel, op.word, job, group, op.panel, step, kPanelsPerJob, knobs.at("words"),
              kMasked)
        .reorder(op.lane, step, op.panel, group, job)
        .unroll(step)
        .parallel(job);
    return;
  }

  // Rows are loaded whole and stored as columns, which becomes a transpose in registers.
  op.output.transposes = true;
  output.split(op.word, group, step, kPanelWidth, kMasked).unroll(step).parallel(op.panel);
  op.square.compute_at(output, group)
      .bound(op.word, 0, kPanelWidth)
      .bound(op.lane, 0, kPanelWidth)
      .reorder_storage(op.lane, op.word, op.group, op.panel)
      .store_in(MemoryType::Register)
      .vectorize(op.word)
      .unroll(op.lane);
  if (op.block_terms == 1) return;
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

void schedule(Convert& op, const Registers& registers) {
  Func& output = op.output.stage;
  output.vectorize(op.column, (op.line.defined() ? 1 : 2) * registers.lanes, kMasked);
  if (!op.line.defined()) return;
  op.line.compute_at(output, op.column)
      .store_in(MemoryType::Register)
      .bound_extent(op.column, 2 * registers.lanes)
      .vectorize(op.column);
}

void schedule(Least& op) {
  op.by_lane.compute_root().store_in(MemoryType::Register).vectorize(op.lane);
  op.by_lane.update().reorder(op.lane, op.step).vectorize(op.lane);
  op.overall.compute_root().update().atomic().vectorize(op.lanes);
}

}  // namespace lull::generators::cpu
