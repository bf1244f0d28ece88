#pragma once

#include "context_state.h"
#include "matrix.h"

namespace lull::detail {

/// Finishes a gradient from its partial sums.
class Fold {
 public:
  explicit Fold(ContextState& context);

  /// totals[c] = Σ partials[o][c][i], over `outer` values of o and `inner` of i.
  void operator()(const float* partials, std::int64_t outer, std::int64_t count, std::int64_t inner,
                  float* totals) const;

 private:
  [[nodiscard]] Matrix shorten(Form form, const Matrix& from, bool is_last_axis,
                               float* totals) const;

  ContextState& context_;
  const Kernel& rows_;
  const Kernel& columns_;
};

}  // namespace lull::detail
