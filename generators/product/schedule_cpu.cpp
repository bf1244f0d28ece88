#include <fmt/format.h>

#include "product/algorithm.h"

namespace lull::generators::cpu {
namespace {

using detail::kPanelWidth;
using Halide::MemoryType;
using Halide::Stage;

constexpr auto kPadded = Halide::TailStrategy::RoundUp;

/// The knobs, with those that a kernel's space lacks filled in.
struct Tiling {
  [[nodiscard]] int knob(const char* name, int otherwise) const {
    return knobs.contains(name) ? knobs.at(name) : otherwise;
  }

  const Knobs& knobs;
  int rows = knob("rows", 1);
  int panels = knob("panels", 1);
};

/// Calls tile(stage, rows). The few_rows class gets a tile of each height, so none is padded.
void for_each_height(const Product& op, Stage stage, const Tiling& tiling,
                     const std::function<void(Stage, int)>& tile) {
  if (op.shape_class != ProductClass::few_rows) return tile(stage, tiling.rows);
  for (int rows = 1; rows <= tiling.rows; ++rows) tile(stage.specialize(op.rows == rows), rows);
  stage.specialize_fail("the runtime gives at most one tile of rows");
}

// for each block of kDepthBlock terms
//   for each register tile: multiply, and add to the output
void schedule_tiles(Product& op, const Tiling& tiling) {
  const Var across("across"), down("down"), panel("panel"), lane("lane");
  Func& output = op.output.stage;
  for_each_height(op, output.update(), tiling, [&](Stage stage, int rows) {
    stage.split(op.column, panel, lane, kPanelWidth, kMasked)
        .split(panel, across, panel, tiling.panels, kMasked)
        .split(op.row, down, op.row, rows, kPadded)
        .reorder(lane, op.row, panel, across, down, op.blocks)
        .vectorize(lane)
        .unroll(op.row)
        .unroll(panel);
    if (is_thin(op.shape_class)) stage.never_partition_all();  // only its stores have masks
  });

  Func& block = op.sides.front().block;
  block.compute_at(output, across)
      .store_in(MemoryType::Register)
      .bound(op.lane, 0, kPanelWidth)
      .bound_extent(op.panel, tiling.panels)
      .vectorize(op.lane)
      .unroll(op.panel)
      .unroll(op.row);
  // With panels outermost, a tile that the edge cuts short skips the missing ones in one branch.
  // A thin product skips none, and needs fewer registers the other way round.
  const bool thin = is_thin(op.shape_class);
  block.update()
      .reorder(op.lane, thin ? op.panel : op.row, thin ? op.row : op.panel, op.term.x, op.term.y)
      .vectorize(op.lane)
      .unroll(op.row)
      .unroll(op.panel)
      .unroll(op.term.x);
}

/// Takes a few terms at a time across all outputs, so that an [in, out] weight is read along its
/// rows. The sums wait in the cache for the next terms.
void schedule_along_rows(Product& op, const Tiling& tiling) {
  const Var across("across"), down("down");
  const Halide::RVar turn("turn"), term("term");
  Func& output = op.output.stage;
  output.update().reorder(op.column, op.row, op.blocks).vectorize(op.column, kPanelWidth, kMasked);

  // Constant strides let LLVM see that a tile's sums are distinct, and keep them in registers.
  Func& block = op.sides.front().block;
  block.compute_at(output, op.blocks)
      .bound(op.lane, 0, kPanelWidth)
      .reorder_storage(op.lane, op.row, op.panel, op.block_index)
      .bound_storage(op.row, tiling.rows)
      .vectorize(op.lane);
  for_each_height(op, block.update(), tiling, [&](Stage stage, int rows) {
    stage.tile(op.panel, op.row, across, down, op.panel, op.row, tiling.panels, rows, kPadded)
        .split(op.term.y, turn, term, tiling.knobs.at("terms"))
        .reorder(op.term.x, op.lane, op.panel, op.row, term, down, across, turn)
        .never_partition({turn})
        .vectorize(op.lane)
        .unroll(op.row)
        .unroll(op.panel);
  });
}

// for each panel
//   for each register tile of a few outputs and rows: dot products, a vector of sums for each
//   transpose those vectors and add them up
void schedule_dots(Product& op, const Tiling& tiling) {
  const Var across("across"), down("down"), square("square"), panel("panel"), lane("lane");
  Func& output = op.output.stage;
  output.update()
      .split(op.column, panel, lane, kPanelWidth, kMasked)
      .reorder(lane, op.row, panel)
      .vectorize(lane)
      .never_partition_all();

  Side& side = op.sides.front();
  side.total.compute_at(output, op.row)
      .bound(op.lane, 0, kPanelWidth)
      .vectorize(op.lane)
      .update()
      .split(op.lane, square, op.lane, op.dots.lanes)
      .reorder(op.lane, op.blocks, square)
      .vectorize(op.lane)
      .unroll(op.blocks);
  side.turned.compute_at(side.total, square)
      .store_in(MemoryType::Register)
      .reorder(op.block_index, op.lane)
      .vectorize(op.block_index)
      .unroll(op.lane);

  Func finished = side.block.in(side.turned);
  finished.compute_at(output, panel)
      .bound_extent(op.panel, 1)
      .reorder_storage(op.block_index, op.lane, op.row, op.panel)
      .bound_storage(op.row, tiling.rows);
  for_each_height(op, finished, tiling, [&](Stage stage, int rows) {
    stage
        .tile(op.lane, op.row, across, down, op.lane, op.row, tiling.knobs.at("outputs"), rows,
              kPadded)
        .reorder(op.block_index, op.row, op.lane, down, across)
        .vectorize(op.block_index)
        .unroll(op.row)
        .unroll(op.lane);
  });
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

std::optional<std::string> fits(int needed, const Registers& registers) {
  if (needed <= registers.count) return std::nullopt;
  return fmt::format("the tile needs {} of {} registers", needed, registers.count);
}

Knob tile_rows(ProductClass shape_class, const Registers& registers) {
  const bool is_cramped = registers.count * registers.lanes < 128;
  if (shape_class == ProductClass::few_rows)
    return {"rows", {2, 3, 4, 5, 6, 8}, is_cramped ? 2 : 6};
  return {"rows", {2, 3, 4, 5, 6, 7, 8, 10, 12}, is_cramped ? 2 : 6};
}

Space dots_space(const CpuProductKey& key, const Registers& registers) {
  Space space{{{"outputs",
                {1, 2, 4, 8},
                key.shape_class == ProductClass::few_rows ? 2 : registers.count / 8},
               {"prefetch", {0, 1, 2}, 1}}};
  if (key.shape_class == ProductClass::few_rows)
    space.knobs.push_back({"rows", {2, 3, 4, 5, 6, 8}, registers.count / 4});
  space.constraint = [registers](const Knobs& knobs) {
    return fits((Tiling{knobs}.rows + 1) * knobs.at("outputs") + 1, registers);
  };
  return space;
}

}  // namespace

Space product_space(const CpuProductKey& key, const Registers& registers) {
  if (uses_dots(key.layout, key.shape_class)) return dots_space(key, registers);

  const int vectors_per_panel = kPanelWidth / registers.lanes;
  const int panels = std::max(registers.count / vectors_per_panel / 8, 1);
  const bool is_plain = key.layout == RightLayout::in_out;
  const bool is_wide = is_plain || key.shape_class == ProductClass::few_terms;
  Space space{
      {{"panels", {1, 2, 3, 4, 5, 6, 8}, panels},
       {"block_tiles", {1, 2, 4, 8, 16, 32, 128}, is_wide ? 32 : 8 / panels, Knob::kForPlan}}};
  if (key.shape_class != ProductClass::one_row)
    space.knobs.push_back(tile_rows(key.shape_class, registers));
  if (!is_thin(key.shape_class)) {
    space.knobs.push_back(
        {"block_rows", {16, 32, 64, 128, 256, 512, 1024}, is_wide ? 32 : 256, Knob::kForPlan});
    space.knobs.push_back({"by_columns", {0, 1}, 0, Knob::kForPlan});
  }
  if (is_plain || !has_few_rows(key.shape_class))
    space.knobs.push_back({"l2_divisor", {2, 4, 8}, 4, Knob::kForPlan});
  space.knobs.push_back(is_plain ? Knob{"terms", {4, 8, 16, 32, 64}, 32}
                                 : Knob{"prefetch", {0, 16, 64}, 0});

  // A tile needs registers for its sums, for its part of one operand, and for one vector of the
  // other. Where panels may be skipped, the part that it holds is the left operand's. Weights of 16
  // bits also keep their words, and a mask to take them apart.
  const bool holds_words = key.layout == RightLayout::packed && key.format->dtype != DType::f32;
  space.constraint = [=](const Knobs& knobs) {
    const Tiling tiling{knobs};
    const int across = tiling.panels * vectors_per_panel;
    const int held = tiling.panels > 1 && !is_thin(key.shape_class) ? tiling.rows
                                                                    : std::min(across, tiling.rows);
    return fits(across * tiling.rows + held + 1 + (holds_words && tiling.rows > 2 ? across + 1 : 0),
                registers);
  };
  if (key.shape_class != ProductClass::one_row) {
    Knob& rows = space["rows"];
    while (rows.preset > 2 && space.objection(space.defaults())) --rows.preset;
  }
  return space;
}

void schedule(Product& op, const Knobs& knobs) {
  const Tiling tiling{knobs};
  op.output.stage.bound(op.row, 0, op.shape_class == ProductClass::one_row ? 1 : op.rows)
      .bound(op.column, 0, op.outputs);
  // Halide would set the last block of terms apart, and run all of it as it runs the edge's tiles.
  if (op.dots.lanes == 0) op.output.stage.update().never_partition({op.blocks.x});
  if (knobs.contains("terms")) return schedule_along_rows(op, tiling);

  // Weights stream in from memory, and a busy core's own prefetcher falls behind.
  const int ahead = knobs.at("prefetch");
  Prefetch weights{op.weights, 0, ahead * kPanelWidth};  // by terms
  if (op.dots.lanes > 0) {
    schedule_dots(op, tiling);
    weights = {op.weights, 2, ahead * knobs.at("outputs")};  // by tiles
  } else {
    schedule_tiles(op, tiling);
  }
  if (ahead > 0) op.output.prefetches.push_back(weights);
}

}  // namespace lull::generators::cpu
