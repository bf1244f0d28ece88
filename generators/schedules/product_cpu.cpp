#include <fmt/format.h>

#include "schedules/cpu.h"

namespace lull::generators::cpu {
namespace {

using detail::kPanelWidth;
using Halide::LoopLevel;
using Halide::MemoryType;

constexpr auto kMasked = Halide::TailStrategy::GuardWithIf;
constexpr auto kPadded = Halide::TailStrategy::RoundUp;

/// Writes `panels` into `destination`, which is indexed like panels.values.
void schedule_packing(Panels& panels, Func& destination, Halide::TailStrategy tail) {
  destination.vectorize(panels.lane);
  if (panels.form != Form::out_in) return;
  const Var group("group"), step("step");
  destination.split(panels.k, group, step, kPanelWidth, tail).unroll(step);
  // Rows are loaded whole and stored as columns, which Halide turns into a register transpose.
  panels.square.compute_at(destination, group)
      .bound(panels.step, 0, kPanelWidth)
      .bound(panels.lane, 0, kPanelWidth)
      .reorder_storage(panels.lane, panels.step, panels.group, panels.panel)
      .store_in(MemoryType::Register)
      .vectorize(panels.step)
      .unroll(panels.lane);
}

/// The knobs, with those that a kernel's space lacks filled in.
struct Tiling {
  [[nodiscard]] int knob(const char* name, int otherwise) const {
    return knobs.contains(name) ? knobs.at(name) : otherwise;
  }

  const Knobs& knobs;
  int most_rows;  // of the shape class, if it is thin
  int rows = knobs.at("rows");
  int panels = knob("panels", 1);
  int block_rows = knob("block_rows", (most_rows + rows - 1) / rows * rows);
  int block_tiles = knob("block_tiles", 4);
};

struct OutputLoops {
  Var task{"task"};  // a block of the output
  Var pass{"pass"};  // a row of tiles
  Var tile{"tile"};
};

/// Cuts the output into blocks for the threads, and each of those into tiles for the epilogue.
OutputLoops schedule_epilogue(Product& op, const Tiling& tiling) {
  const Expr threads = op.operands.integer(Integer::threads);
  const Expr share_rows = op.rows > op.outputs;
  const Expr passes =
      even_block(ceil_div(op.rows, tiling.rows), std::max(tiling.block_rows / tiling.rows, 1),
                 select(share_rows, threads, 1));
  const Expr tiles = even_block(ceil_div(op.outputs, tiling.panels * kPanelWidth),
                                tiling.block_tiles, select(share_rows, 1, threads));

  const OutputLoops loops;
  const Var across("across"), down("down"), panel("panel"), lane("lane");
  Func& output = op.output.stage;
  output.split(op.column, panel, lane, kPanelWidth, kMasked)
      .split(panel, loops.tile, panel, tiling.panels, kMasked)
      .split(loops.tile, across, loops.tile, tiles, kMasked)
      .split(op.row, loops.pass, op.row, tiling.rows, kMasked)
      .split(loops.pass, down, loops.pass, passes, kMasked)
      .reorder(lane, op.row, panel, loops.tile, loops.pass, across, down)
      .vectorize(lane)
      .fuse(across, down, loops.task)
      .parallel(loops.task);
  if (op.channels.stages.empty()) output.unroll(op.row);  // nothing but stores
  for (Func& values : op.channels.stages)
    values.compute_at(output, loops.task).vectorize(op.column, kPanelWidth, kMasked);
  return loops;
}

void keep_in_registers(const Product& op, Func& block, const LoopLevel& tile) {
  block.compute_at(tile)
      .store_in(MemoryType::Register)
      .vectorize(op.lane)
      .unroll(op.panel)
      .unroll(op.row);
  // With panels outermost, a tile that the edge cuts short skips the missing ones in one branch.
  block.update()
      .reorder(op.lane, op.row, op.panel, op.term)
      .vectorize(op.lane)
      .unroll(op.row)
      .unroll(op.panel);
}

/// Takes a few terms at a time across the whole block, so that an [in, out] weight is read along
/// its rows. The sums wait in cache between sweeps.
LoopLevel sweep(const Product& op, Func& block, const LoopLevel& per_block, const Tiling& tiling,
                int terms) {
  const Var across("across"), down("down");
  const Halide::RVar sweeps("sweeps"), term("term");
  // Constant strides let LLVM see that a tile's sums are distinct, and keep them in registers.
  block.compute_at(per_block)
      .reorder_storage(op.lane, op.row, op.panel, op.block_index)
      .bound_storage(op.row, tiling.block_rows / tiling.rows * tiling.rows)
      .vectorize(op.lane);
  block.update()
      .tile(op.panel, op.row, across, down, op.panel, op.row, tiling.panels, tiling.rows, kPadded)
      .split(op.term, sweeps, term, terms)
      .reorder(op.lane, op.row, op.panel, term, down, across, sweeps)
      .vectorize(op.lane)
      .unroll(op.row)
      .unroll(op.panel);
  return {block, sweeps};
}

// for each block of the output, in parallel
//   for each block of kDepthBlock terms
//     pack those parts of the operands that need it
//     for each register tile: multiply, and add to the block's totals
//   add the bias, activate and store, while the totals are still in cache
// A shallow product has one block of terms, so each row of tiles goes straight on to the epilogue.
void schedule_blocks(Product& op, Side& side, const Tiling& tiling, const OutputLoops& loops) {
  const Func& output = op.output.stage;
  Func& total = side.total;
  side.block.bound(op.lane, 0, kPanelWidth);
  LoopLevel per_block(output, loops.task);
  if (!op.blocks.defined()) {
    // An activation's constants would crowd the tile out of the registers, so they take turns.
    const Var across("across");
    total.compute_at(output, op.channels.stages.empty() ? loops.tile : loops.pass)
        .bound(op.lane, 0, kPanelWidth)
        .bound_extent(op.row, tiling.rows)
        .split(op.panel, across, op.panel, tiling.panels, kPadded)
        .reorder(op.lane, op.panel, op.row, across)
        .vectorize(op.lane)
        .unroll(op.row)
        .unroll(op.panel);
    if (op.channels.stages.empty()) total.bound_extent(op.panel, tiling.panels);
    keep_in_registers(op, side.block, {total, across});
  } else if (per_block = {total, op.blocks}; tiling.knob("sweep", 0) > 0) {
    total.compute_at(output, loops.task).bound(op.lane, 0, kPanelWidth).vectorize(op.lane);
    total.update().reorder(op.lane, op.panel, op.row, op.blocks).vectorize(op.lane);
    per_block = sweep(op, side.block, per_block, tiling, tiling.knob("sweep", 0));
  } else {
    const Var across("across"), down("down");
    total.compute_at(output, loops.task).bound(op.lane, 0, kPanelWidth).vectorize(op.lane);
    total.update()
        .split(op.panel, across, op.panel, tiling.panels, kPadded)
        .split(op.row, down, op.row, tiling.rows, kPadded)
        .reorder(op.lane, op.row, op.panel, across, down, op.blocks)
        .vectorize(op.lane)
        .unroll(op.row)
        .unroll(op.panel);
    keep_in_registers(op, side.block, {total, across});
  }

  Panels& right = side.right;
  if (right.form == Form::out_in || tiling.knob("pack", 0) == 1) {
    right.values.compute_at(per_block).bound(right.lane, 0, kPanelWidth);
    if (right.form == Form::in_out) right.values.reorder(right.lane, right.panel, right.k);
    schedule_packing(right, right.values, kPadded);
  }
  if (tiling.knob("pack_left", 0) == 1) {
    side.left.compute_at(per_block)
        .reorder_storage(op.row, op.k)
        .reorder(op.row, op.k)
        .vectorize(op.row, kPanelWidth, kPadded);
  }
}

// for each panel
//   for each register tile of a few outputs and rows: dot products, a vector of sums for each
//   transpose those vectors and add them up
void schedule_dots(Product& op, Side& side, const Tiling& tiling, const OutputLoops& loops) {
  const Var across("across"), down("down"), square("square");
  side.total.compute_at(op.output.stage, loops.task)
      .bound(op.lane, 0, kPanelWidth)
      .vectorize(op.lane)
      .update()
      .split(op.lane, square, op.lane, op.dots.lanes)
      .reorder(op.lane, op.blocks, square, op.row, op.panel)
      .vectorize(op.lane)
      .unroll(op.blocks);
  side.turned.compute_at(side.total, square)
      .store_in(MemoryType::Register)
      .reorder(op.block_index, op.lane)
      .vectorize(op.block_index)
      .unroll(op.lane);

  Func finished = side.block.in(side.turned);
  finished.compute_at(side.total, op.panel)
      .reorder_storage(op.block_index, op.lane, op.row, op.panel)
      .tile(op.lane, op.row, across, down, op.lane, op.row, tiling.knob("outputs", 1), tiling.rows,
            kPadded)
      .reorder(op.block_index, op.row, op.lane, down, across)
      .vectorize(op.block_index)
      .unroll(op.row)
      .unroll(op.lane);
  side.block.compute_at(finished, down)
      .store_in(MemoryType::Register)
      .reorder_storage(op.block_index, op.lane, op.row, op.panel);
  side.block.reorder(op.block_index, op.row, op.lane)
      .vectorize(op.block_index)
      .unroll(op.row)
      .unroll(op.lane);
  side.block.update()
      .reorder(op.block_index, op.row, op.lane, op.term.x, op.term.y)
      .vectorize(op.block_index)
      .unroll(op.row)
      .unroll(op.lane);
}

std::optional<std::string> fits(int needed, const Machine& machine) {
  if (needed <= machine.registers) return std::nullopt;
  return fmt::format("the tile needs {} of {} registers", needed, machine.registers);
}

Knob tile_rows(ShapeClass shape_class, const Machine& machine) {
  const bool is_cramped = machine.registers * machine.lanes < 128;
  switch (shape_class) {
    case ShapeClass::one_row: return {"rows", {1}, 1};
    case ShapeClass::few_rows:
    case ShapeClass::some_rows: return {"rows", {2, 4, 6, 8}, is_cramped ? 2 : 4};
    default: return {"rows", {2, 3, 4, 5, 6, 7, 8, 10, 12}, is_cramped ? 2 : 6};
  }
}

}  // namespace

Space product_space(const KernelKey& key, const Machine& machine) {
  const Knob rows = tile_rows(key.shape_class, machine);
  if (key.uses_dots()) {
    return {{rows, {"outputs", {1, 2, 4, 8}, machine.registers / 8}, {"ahead", {0, 1}, 0}},
            [machine](const Knobs& knobs) {
              return fits((knobs.at("rows") + 1) * knobs.at("outputs") + 1, machine);
            }};
  }

  const int vectors_per_panel = kPanelWidth / machine.lanes;
  const bool thin = is_thin(key.shape_class);
  const bool sweeps = thin && key.form == Form::in_out;
  const int panels = std::max(machine.registers / vectors_per_panel / 8, 1);
  const int block_tiles =
      thin ? (sweeps ? 32 : 1) : 16 / panels;  // 256 outputs by 256 terms fit L2
  Space space{{rows,
               {"panels", {1, 2, 3, 4, 5, 6, 8}, panels},
               {"block_tiles", {1, 2, 4, 8, 16, 32, 128}, block_tiles}}};
  if (!thin) space.knobs.push_back({"block_rows", {32, 64, 128, 256, 512, 1024}, 256});
  space.knobs.push_back({"ahead", {0, 4, 16, 64}, 0});
  if (sweeps) space.knobs.push_back({"sweep", {0, 4, 8, 16, 32, 64}, 16});
  if (key.form == Form::in_out)
    space.knobs.push_back({"pack", {0, 1}, key.shape_class == ShapeClass::one_row ? 0 : 1});
  if (key.pass == Pass::weight_gradient) space.knobs.push_back({"pack_left", {0, 1}, 1});

  // Sums, and one operand's part of the tile with a single vector of the other.
  space.constraint = [=](const Knobs& knobs) {
    const int across = knobs.at("panels") * vectors_per_panel;
    return fits(across * knobs.at("rows") + std::min(across, knobs.at("rows")) + 1, machine);
  };
  return space;
}

void schedule(Product& op, const Knobs& knobs, const Machine& /*machine*/) {
  const Tiling tiling{knobs, op.shape_class == ShapeClass::one_row    ? 1
                             : op.shape_class == ShapeClass::few_rows ? detail::kFewRows
                                                                      : detail::kSomeRows};
  const OutputLoops loops = schedule_epilogue(op, tiling);
  const int ahead = knobs.at("ahead");
  for (int i = 0; i < std::ssize(op.sides); ++i) {
    Side& side = op.sides[i];
    // Weights stream in from memory, and a busy core's own prefetcher falls behind.
    ReadAhead weights{Slot::weight + i, 1, ahead};  // by terms
    if (op.dots.lanes > 0) {
      schedule_dots(op, side, tiling, loops);
      weights = {weights.slot, 2, ahead * knobs.at("outputs")};  // by tiles
    } else {
      schedule_blocks(op, side, tiling, loops);
      if (side.right.form == Form::packed) weights = {weights.slot, 0, ahead * kPanelWidth};
    }
    if (ahead > 0) op.output.read_ahead.push_back(weights);
  }
}

void schedule(Pack& op) {
  Func& output = op.output.stage;
  output.bound(op.panels.lane, 0, kPanelWidth).output_buffer().dim(1).set_stride(kPanelWidth);
  schedule_packing(op.panels, output, kMasked);
  output.parallel(op.panels.panel);
}

}  // namespace lull::generators::cpu
