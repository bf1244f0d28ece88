// Cuts a product into jobs, from its sizes, the machine and the knobs. It touches no memory and
// needs no kernel. No plan changes a result: each sum is added in the same order under all of them.
//
// The result is first cut into a share for each thread, along both axes, so that shares are even
// and read as little of the operands as they can. Each share is then cut into blocks whose f32 sums
// stay in the cache until the epilogue has them. A block is a job.
//
//              ┌──────┬──────┬┬──────┬──────┐
//              │ job 0│ job 1││ job 4│ job 5│    Two threads, with four blocks to a share. Blocks
//   rows       ├──────┼──────┤├──────┼──────┤    in a row read the same part of the left operand,
//              │ job 2│ job 3││ job 6│ job 7│    so its copy is made once. With the knob
//              └──────┴──────┴┴──────┴──────┘    by_columns, that goes for the right operand.
//                          outputs
#pragma once

#include "abi/product.h"
#include "abi/registry.h"
#include "core/machine.h"
#include "core/matrix.h"

namespace lull::detail::cpu {

/// What the plan has to know of a product, once its kernels are chosen.
struct ProductShape {
  std::int64_t rows, depth, outputs;
  const WeightFormat* format = &format_of(DType::f32);
  int sides = 1;
  bool adds_sides = false;   // into one sum, each with a left operand of its own
  bool copies_left = false;  // to widen, pair or pad it
  bool packs_right = false;
  bool rereads_right = false;  // unpacked, once for each tile of rows
  bool has_epilogue = false;   // without one the sums go straight to the result
};

/// One axis of the result, cut into shares and those into blocks.
struct AxisCut {
  std::int64_t length = 0;
  std::int64_t unit = 1;  // shares start at its multiples
  int shares = 1;
  std::int64_t block_size = 0;
  std::int64_t blocks = 0;  // in each share

  /// It is empty where a smaller share needs fewer blocks.
  [[nodiscard]] Range at(std::int64_t share, std::int64_t block) const;
};

/// Where each buffer starts in a thread's scratch, in floats.
struct ProductScratch {
  std::array<std::int64_t, kMaxSides> sums{}, left{}, right{};
  std::int64_t partials = 0;  // of a deep product: a block of sums for each kDeepDepth terms
  std::int64_t size = 0;
};

struct ProductPlan {
  [[nodiscard]] int threads() const { return rows.shares * outputs.shares; }
  [[nodiscard]] std::int64_t jobs() const { return threads() * rows.blocks * outputs.blocks; }
  /// A thread's share is consecutive jobs.
  [[nodiscard]] Region block(std::int64_t job) const;

  AxisCut rows, outputs;
  bool by_columns = false;
  std::int64_t left_terms = kDeepDepth, right_terms = kDeepDepth;  // that are staged at a time
  ProductScratch scratch;
};

ProductPlan plan_product(const ProductShape& shape, const Machine& machine, const PlanKnobs& knobs);

/// The size of equal parts of whole `unit`s that cover `count`, none much above `limit`.
constexpr std::int64_t even_part(std::int64_t count, std::int64_t limit, std::int64_t unit) {
  if (count <= unit) return unit;
  return ceil_div(count <= limit ? count : ceil_div(count, ceil_div(count, std::max(limit, unit))),
                  unit) *
         unit;
}

/// An odd number of cache lines, so that rows that far apart fall into different sets.
constexpr std::int64_t padded_stride(std::int64_t floats) {
  return (ceil_div(floats, kPanelWidth) | 1) * kPanelWidth;
}

}  // namespace lull::detail::cpu
