#include "product/algorithm.h"

namespace lull::generators::gpu {
namespace {

using detail::kPanelWidth;
using Halide::MemoryType;

/// Bounds inference cannot follow a column to its lane, so totals reach the epilogue through
/// shared memory.
Func share_totals(const Product& op, Side& side, const Var& block, int panels, int rows) {
  return side.total.in()
      .compute_at(op.output.stage, block)
      .store_in(MemoryType::GPUShared)
      .bound(op.lane, 0, kPanelWidth)
      .bound_extent(op.panel, panels)
      .bound_extent(op.row, rows)
      .reorder(op.panel, op.lane, op.row);
}

// A thread owns one lane of a few panels for a few rows, and reads its operands through the cache.
void schedule_tiles(Product& op, const Knobs& knobs) {
  constexpr int kThreadRows = 8;
  const int rows = knobs.at("rows");
  const int panels = knobs.at("panels");
  const Var across("across"), down("down"), panel("panel"), x("thread_x"), y("thread_y");
  Func& output = op.output.stage;
  output.split(op.column, panel, x, kPanelWidth, kGuarded)
      .split(panel, across, panel, panels, kGuarded)
      .split(op.row, down, op.row, rows * kThreadRows, kGuarded)
      .split(op.row, op.row, y, kThreadRows)
      .reorder(op.row, panel, x, y, across, down)
      .gpu_threads(x, y);
  const Var block = launch_grid(output, across, down);
  for (Func& stage : op.channels.stages) stage.compute_at(output, panel);

  const auto keep_in_registers = [&](Func& stage, const Halide::LoopLevel& level,
                                     const RDom& terms) {
    stage.compute_at(level).store_in(MemoryType::Register).unroll(op.panel).unroll(op.row);
    if (terms.defined())
      stage.update()
          .reorder(op.row, op.panel, op.lane, terms[terms.dimensions() - 1])
          .unroll(op.panel)
          .unroll(op.row)
          .never_partition_all();
  };
  for (Side& side : op.sides) {
    Func shared = share_totals(op, side, block, panels, rows * kThreadRows);
    shared.split(op.row, y, op.row, rows)
        .reorder(op.row, op.panel, op.lane, y)
        .unroll(op.row)
        .unroll(op.panel)
        .gpu_threads(op.lane, y);
    keep_in_registers(side.total, {shared, op.lane}, op.blocks);
    keep_in_registers(side.block,
                      op.blocks.defined() ? Halide::LoopLevel(side.total, op.blocks)
                                          : Halide::LoopLevel(shared, op.lane),
                      op.term);
  }
}

// A block owns a panel for a few rows. Each warp runs along some rows of the weight with wide
// loads, and leaves a sum for each thread in shared memory. A thread for each result adds those.
void schedule_dots(Product& op, const Knobs& knobs) {
  const int rows = knobs.at("rows");
  const int outputs = knobs.at("outputs");
  const Var across("across"), down("down"), x("thread_x"), y("thread_y");
  Func& output = op.output.stage;
  output.tile(op.column, op.row, across, down, x, y, kPanelWidth, rows, kGuarded).gpu_threads(x, y);
  const Var block = launch_grid(output, across, down);
  for (Func& stage : op.channels.stages) stage.compute_at(output, x);

  for (Side& side : op.sides) {
    share_totals(op, side, block, 1, rows).gpu_threads(op.lane, op.row);
    side.total.compute_at(side.total.in(), op.lane).update().unroll(op.blocks);
    side.turned.compute_at(output, block)
        .store_in(MemoryType::GPUShared)
        .reorder_storage(op.block_index, op.lane, op.row, op.panel)
        .bound_storage(op.block_index, kWarp + 1)  // so that the last step meets no bank conflict
        .bound(op.lane, 0, kPanelWidth)
        .bound_extent(op.panel, 1)
        .bound_extent(op.row, rows)
        .split(op.lane, y, op.lane, outputs)
        .reorder(op.row, op.lane, op.panel, op.block_index, y)
        .unroll(op.row)
        .unroll(op.lane)
        .gpu_threads(op.block_index, y);
    side.block.compute_at(side.turned, op.block_index)
        .store_in(MemoryType::Register)
        .unroll(op.row)
        .unroll(op.lane);
    const Halide::RVar runs("runs"), run("run");
    side.block.update()
        .split(op.term.y, runs, run, knobs.at("repeats"))
        .reorder(op.row, op.lane, op.term.x, run, runs)
        .unroll(op.row)
        .unroll(op.lane)
        .unroll(op.term.x)
        .unroll(run);
    side.left_terms.compute_at(side.block, run)
        .store_in(MemoryType::Register)
        .vectorize(op.k)
        .unroll(op.row);
    Panels& right = side.right;
    right.along_terms.compute_at(side.block, run)
        .store_in(MemoryType::Register)
        .vectorize(right.k)
        .unroll(right.lane);
  }
}

}  // namespace

Space product_space(const GpuProductKey& key, bool has_cublas) {
  const bool has_dots = uses_dots(key.layout, key.shape_class);
  Space space{{{"rows", {4}, 4}, {"panels", {2, 4}, 4}}};
  if (key.shape_class == ProductClass::one_row && has_dots) {
    space.knobs = {{"rows", {1}, 1}, {"outputs", {1, 2, 4}, 2}, {"repeats", {1, 4}, 1}};
  } else if (has_dots) {
    // One output a warp makes a block of 512 threads, which several rows would leave short of
    // registers.
    space.knobs = {{"rows", {2, 8}, 8}, {"outputs", {2, 4}, 2}, {"repeats", {1, 2}, 1}};
  }
  if (!has_cublas) return space;

  space.knobs.push_back({"cublas", {0, 1}, has_dots ? 0 : 1, Knob::kForPlan});
  // With cuBLASLt the other knobs only shape the fallback, so there is no point in trying them.
  space.constraint = [preset = space.defaults()](Knobs knobs) -> std::optional<std::string> {
    if (std::exchange(knobs.at("cublas"), preset.at("cublas")) == 0 || knobs == preset)
      return std::nullopt;
    return "with cublas=1 the other knobs keep their defaults";
  };
  return space;
}

void schedule(Product& op, const Knobs& knobs) {
  op.output.is_wide = op.dots.lanes > 0;
  if (op.output.is_wide) {
    schedule_dots(op, knobs);
  } else {
    schedule_tiles(op, knobs);
  }
}

}  // namespace lull::generators::gpu
