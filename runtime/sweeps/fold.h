#pragma once

#include "abi/sum.h"
#include "core/context_state.h"

namespace lull::detail {

/// How partial sums are added up.
struct FoldPlan {
  std::int64_t most_terms;  // in one pass of the kernel
  bool takes_dense_axis_first;
};

/// Finishes a gradient from its partial sums.
class Fold {
 public:
  /// Finds the kernels.
  Fold(ContextState& context, const FoldPlan& plan);

  /// totals[c] = Σ partials[o][c][i], over `outer` values of o and `inner` of i.
  void operator()(const float* partials, std::int64_t outer, std::int64_t count, std::int64_t inner,
                  float* totals) const;

 private:
  [[nodiscard]] Matrix shorten(Form form, const Matrix& from, bool is_last_axis,
                               float* totals) const;

  ContextState& context_;
  FoldPlan plan_;
  const Kernel& rows_;
  const Kernel& columns_;
};

}  // namespace lull::detail
