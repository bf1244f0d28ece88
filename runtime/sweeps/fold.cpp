#include "sweeps/fold.h"

namespace lull::detail {

Fold::Fold(ContextState& context, const FoldPlan& plan)
    : context_(context),
      plan_(plan),
      rows_(context.find(kernels_of<Helper::sum>(), SumKey{Form::rows})),
      columns_(context.find(kernels_of<Helper::sum>(), SumKey{Form::columns})) {}

/// One pass of the sum kernel. It writes `totals` if that leaves nothing more to add.
Matrix Fold::shorten(Form form, const Matrix& from, bool is_last_axis, float* totals) const {
  constexpr double kGrain = 1 << 16;
  const Machine& machine = context_.machine;
  const bool adds_rows = form == Form::columns;
  const std::int64_t length = adds_rows ? from.rows : from.width;
  const std::int64_t terms =
      std::clamp<std::int64_t>(length, 1, std::min(machine.max_extent, plan_.most_terms));
  // A sum of no terms still has to write its zeros.
  const auto shortened = [&](std::int64_t count) {
    return std::max<std::int64_t>(ceil_div(count, terms), 1);
  };
  const auto totals_of = [&](const Region& region) {
    return adds_rows
               ? Region{region.row / terms, region.column, shortened(region.rows), region.width}
               : Region{region.row, region.column / terms, region.rows, shortened(region.width)};
  };

  const Region all = totals_of({0, 0, from.rows, from.width});
  const Matrix to = is_last_axis && shortened(length) == 1
                        ? Matrix::dense(totals, all.rows, all.width)
                        : context_.take_scratch(all.rows, all.width);
  const auto add_up = [&](Region region) {
    region.rows = std::min(region.rows, from.rows);
    context_.run(context_.caller, adds_rows ? columns_ : rows_,
                 SumArguments{.partials = from.buffer(region),
                              .terms = static_cast<int>(terms),
                              .totals = to.buffer(totals_of(region))},
                 machine.threads_for(static_cast<double>(region.rows * region.width), kGrain));
  };
  for_each_region(std::max<std::int64_t>(from.rows, 1), from.width, machine.max_extent, add_up);
  return to;
}

void Fold::operator()(const float* partials, std::int64_t outer, std::int64_t count,
                      std::int64_t inner, float* totals) const {
  if (count == 1 && outer > 0) inner *= std::exchange(outer, 1);
  if (outer == 0 || inner == 0) {
    outer = 0;
    inner = 1;
  }
  Matrix sums = Matrix::dense(const_cast<float*>(partials), outer * count, inner);
  if (plan_.takes_dense_axis_first && outer > 1) {
    while (sums.width > 1) sums = shorten(Form::rows, sums, false, totals);
    inner = 1;
  }
  sums = Matrix::dense(sums.data, outer, count * inner);
  for (bool must_write = inner == 1; sums.rows != 1 || must_write; must_write = false) {
    sums = shorten(Form::columns, sums, inner == 1, totals);
  }
  sums = Matrix::dense(sums.data, count, inner);
  while (sums.width > 1) sums = shorten(Form::rows, sums, true, totals);
}

}  // namespace lull::detail
