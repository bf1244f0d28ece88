#include "cpu/product_plan.h"

#include <cmath>

namespace lull::detail::cpu {
namespace {

constexpr auto kFloat = static_cast<std::int64_t>(sizeof(float));

/// Reading one value of an operand takes about as long as this many multiply-adds.
constexpr std::int64_t kCostOfARead = 8;

int threads_for(const ProductShape& shape, const Machine& machine) {
  constexpr double kGrain = 1 << 19;  // multiply-adds that make a thread worth waking
  constexpr std::int64_t kCostOfAResult = 16;
  const auto results =
      static_cast<double>(std::max(shape.rows, kCostOfARead) * shape.outputs * shape.sides);
  return machine.threads_for(results * static_cast<double>(shape.depth + kCostOfAResult), kGrain);
}

std::int64_t largest_share(const AxisCut& axis, int shares) {
  if (shares == 1) return axis.length;
  return std::min(ceil_div(ceil_div(axis.length, axis.unit), shares) * axis.unit, axis.length);
}

/// Picks the grid whose largest share takes the least time. Threads beyond it stay idle.
void cut_into_shares(AxisCut& rows, AxisCut& outputs, int threads) {
  const std::int64_t panels = ceil_div(outputs.length, outputs.unit);
  double least = INFINITY;
  for (int down = 1; down <= threads && (down - 1) * rows.unit < rows.length; ++down) {
    const auto across = static_cast<int>(std::min<std::int64_t>(threads / down, panels));
    const auto height = static_cast<double>(largest_share(rows, down));
    const auto width = static_cast<double>(largest_share(outputs, across));
    const double time =
        height * width + 2 * kCostOfARead * (height + width);  // copying reads and writes
    if (time >= least) continue;
    least = time;
    rows.shares = down;
    outputs.shares = across;
  }
}

void cut_into_blocks(AxisCut& axis, std::int64_t limit, std::int64_t tile) {
  const std::int64_t share = largest_share(axis, axis.shares);
  axis.block_size = even_part(share, limit, tile);
  axis.blocks = share <= axis.block_size ? 1 : ceil_div(share, axis.block_size);
}

/// Parts of a sum have to be whole blocks of terms, or the rounding would change.
std::int64_t in_depth_blocks(std::int64_t terms) {
  return std::clamp<std::int64_t>(terms / kDepthBlock * kDepthBlock, kDepthBlock, kDeepDepth);
}

ProductScratch lay_out_scratch(const ProductShape& shape, const ProductPlan& plan) {
  ProductScratch scratch;
  const auto add = [&](std::int64_t floats) {
    constexpr std::int64_t kAlignment = 32;
    return std::exchange(scratch.size, scratch.size + ceil_div(floats, kAlignment) * kAlignment);
  };
  const std::int64_t rows = plan.rows.block_size, outputs = plan.outputs.block_size;
  const std::int64_t padded_depth = shape.depth + 1;  // pairs may need a last term of 0
  for (int side = 0; side < shape.sides; ++side) {
    if (shape.has_epilogue && (side == 0 || !shape.adds_sides))
      scratch.sums[side] = add(rows * outputs);
    if (shape.copies_left && (side == 0 || shape.adds_sides))
      scratch.left[side] =
          add(padded_stride(rows) * padded_stride(std::min(padded_depth, plan.left_terms)));
    if (shape.packs_right)
      scratch.right[side] =
          add(shape.format->bytes(std::min(shape.depth, plan.right_terms), outputs) / kFloat);
  }
  if (shape.depth > kDeepDepth) {
    const std::int64_t parts =
        ceil_div(shape.depth, kDeepDepth) * (shape.adds_sides ? shape.sides : 1);
    scratch.partials = add(parts * std::min(rows, shape.rows) * std::min(outputs, shape.outputs));
  }
  return scratch;
}

}  // namespace

Range AxisCut::at(std::int64_t share, std::int64_t block) const {
  const auto edge = [&](std::int64_t index) {
    if (index == 0 || index == shares) return index == 0 ? 0 : length;
    return start_of_part(ceil_div(length, unit), index, shares) * unit;
  };
  const std::int64_t first = edge(share) + block * block_size;
  return {first, std::clamp<std::int64_t>(edge(share + 1) - first, 0, block_size)};
}

Region ProductPlan::block(std::int64_t job) const {
  const std::int64_t per_share = rows.blocks * outputs.blocks;
  const std::int64_t share = job / per_share, index = job % per_share;
  const Range down =
      rows.at(share / outputs.shares, by_columns ? index % rows.blocks : index / outputs.blocks);
  const Range across =
      outputs.at(share % outputs.shares, by_columns ? index / rows.blocks : index % outputs.blocks);
  return {down.first, across.first, down.count, across.count};
}

ProductPlan plan_product(const ProductShape& shape, const Machine& machine,
                         const PlanKnobs& knobs) {
  ProductPlan plan{.rows = {shape.rows, knobs.rows},
                   .outputs = {shape.outputs, kPanelWidth},
                   .by_columns = knobs.by_columns != 0,
                   .scratch = {}};
  if (shape.rows == 0 || shape.outputs == 0) return plan;

  if (const int threads = threads_for(shape, machine); threads > 1)
    cut_into_shares(plan.rows, plan.outputs, threads);
  const int tile_width = knobs.panels * kPanelWidth;
  cut_into_blocks(plan.rows, knobs.block_rows, knobs.rows);
  cut_into_blocks(plan.outputs, tile_width * knobs.block_tiles, tile_width);

  if (shape.copies_left) {
    // The copy waits in the third-level cache for the next block in its row.
    const std::int64_t bytes =
        std::max(machine.l3_bytes / std::max(8, 2 * plan.threads()), machine.l2_bytes);
    plan.left_terms = in_depth_blocks(bytes / kFloat / plan.rows.block_size);
  }
  if (shape.packs_right || shape.rereads_right) {
    // This waits in the second-level cache for the next tile of rows.
    const std::int64_t blocks =
        machine.l2_bytes / knobs.l2_divisor / (plan.outputs.block_size * shape.format->block_bytes);
    plan.right_terms = in_depth_blocks(blocks * shape.format->block_terms);
  }
  plan.scratch = lay_out_scratch(shape, plan);
  return plan;
}

}  // namespace lull::detail::cpu
