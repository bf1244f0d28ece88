// The sum family, which adds f32 partial sums in f64.
#pragma once

#include "abi/sweep.h"

namespace lull::detail {

/// The columns form keeps the columns and adds rows. The rows form keeps the rows and adds columns.
struct SumKey {
  Form form;

  [[nodiscard]] constexpr KernelName name() const {
    return {Helper::sum, Pass::forward, Identity::kName, DType::f32, form, kGeneral};
  }
};

/// Buffers are (column, row).
struct SumArguments {
  Caller caller{};
  Buffer<2> partials{};
  std::int32_t terms = 0;  // in each total, so one axis gets shorter by that factor
  Buffer<2> totals{};

  LULL_FIELDS(caller, partials, terms, totals)
};

}  // namespace lull::detail
