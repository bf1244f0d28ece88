#pragma once

#include "sweeps/norm_view.h"

namespace lull::detail {

/// A norm's jobs: a grid of chunks, with groups across it and sets down it.
class ChunkGrid {
 public:
  /// Chunks have about `elements`, and their number suits `threads`. Where rows are the statistics,
  /// they start at multiples of `row_unit`.
  ChunkGrid(const NormView& view, std::int64_t elements, std::int64_t row_unit, int threads,
            std::int64_t max_extent) {
    if (view.statistics() == 0) return;
    const std::int64_t group_size = std::max<std::int64_t>(view.group_size, 1);
    // Fewer columns of a channels-last tensor would stream badly.
    constexpr std::int64_t kColumns = 1024;
    const std::int64_t unit = view.form == Form::columns ? ceil_div(kColumns, group_size)
                              : has_images(view.op)      ? 1
                                                         : row_unit;
    const std::int64_t fitting = elements / std::max<std::int64_t>(group_size * view.terms(), 1);
    const std::int64_t units =
        std::max<std::int64_t>(std::min(fitting, max_extent / group_size) / unit, 1);
    groups_ = view.groups;
    if (units * unit >= groups_ && view.sets() >= threads) {
      sets_ = even_size(view.sets(), std::clamp<std::int64_t>(fitting / groups_, 1, max_extent),
                        threads);
    } else {
      groups_ = unit *
                even_size(ceil_div(groups_, unit), units, view.sets() % threads == 0 ? 1 : threads);
    }
    across_ = ceil_div(view.groups, groups_);
    down_ = ceil_div(view.sets(), sets_);
  }

  [[nodiscard]] std::int64_t count() const { return across_ * down_; }

  [[nodiscard]] Chunk at(const NormView& view, std::int64_t job) const {
    const std::int64_t set = job / across_ * sets_, group = job % across_ * groups_;
    return {set, view.op == Op::batch_norm ? view.images : std::min(sets_, view.images - set),
            group * view.group_size, std::min(groups_, view.groups - group) * view.group_size};
  }

 private:
  /// The size of equal parts of at most `limit`, their number a multiple of `ways`.
  static std::int64_t even_size(std::int64_t count, std::int64_t limit, int ways) {
    return ceil_div(count, ceil_div(count, limit * ways) * ways);
  }

  std::int64_t groups_ = 1, sets_ = 1;  // in a chunk
  std::int64_t across_ = 0, down_ = 0;
};

/// Elements that make a thread worth waking.
constexpr double kNormGrain = 1 << 14;

/// All stages run on one chunk before the next.
struct NormPlan {
  /// With chunks as large as a kernel can take. Each kernel then shares its own jobs out.
  static NormPlan whole(const NormView& view, std::int64_t row_unit, std::int64_t max_extent) {
    return {{view, INT64_MAX, row_unit, 1, max_extent}};
  }

  ChunkGrid chunks;
  int threads = 1;                       // that claim chunks
  std::int64_t kept_elements = 0;        // up to which softmax keeps a chunk's exponentials
  std::int64_t prefetched_elements = 0;  // up to which a chunk prefetches all of the next
};

}  // namespace lull::detail
