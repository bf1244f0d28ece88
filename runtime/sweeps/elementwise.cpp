// for each segment
//   for each region that fits 32-bit extents: run the kernel, which shares its jobs out
// fold the partial sums into the gradients
#include "sweeps/elementwise.h"

namespace lull::detail {
namespace {

/// Elements that make a thread worth waking.
constexpr double kGrain = 1 << 14;

std::int64_t rows_per_channel(const ElementwiseView& view) {
  return view.form == Form::rows && view.channels.count > 1 ? view.channels.inner / view.width : 1;
}

/// In the rows form, a run is whole cycles through the channels, or whole channels, or a part of
/// one channel. This is how many rows the one from `row` on has.
std::int64_t rows_in_run(const ElementwiseView& view, std::int64_t row, std::int64_t limit) {
  if (view.rows <= limit || view.form == Form::columns) return std::min(limit, view.rows - row);
  const std::int64_t per_channel = rows_per_channel(view);
  const std::int64_t cycle = per_channel * view.channels.count;
  if (cycle <= limit) return std::min(limit / cycle * cycle, view.rows - row);
  if (per_channel <= limit) return std::min(limit / per_channel * per_channel, cycle - row % cycle);
  return std::min(limit, per_channel - row % per_channel);
}

}  // namespace

ElementwiseView::ElementwiseView(const ElementwiseCall& call) {
  const Matrix& x = call.x[0];
  if (is_linear(call.op)) form = Form::columns;
  if (x.size() == 0) return;

  const bool is_flat = !is_linear(call.op) &&
                       call.all_tensors([](const Matrix& tensor) { return tensor.is_dense(); });
  width = is_flat ? x.size() : x.width;
  std::int64_t period = 1;
  for (const Parameters::Entry& parameter : call.parameters.entries()) {
    const Broadcast own = parameter.broadcast;
    if (own.count == 1) continue;
    if (own.inner == 1 || (channels.count > 1 && channels != own)) form = Form::columns;
    channels = own;
    width = std::min(width, own.inner == 1 ? own.count : own.inner);
    period = std::max(period, own.inner * own.count);
  }
  if (form == Form::columns) segments = std::max<std::int64_t>(period / width, 1);
  rows = width == x.size() ? 1 : x.size() / (segments * width);
}

ElementwiseSweep::ElementwiseSweep(ContextState& context, const ElementwiseCall& call,
                                   const ElementwisePlan& plan)
    : context_(context),
      call_(call),
      plan_(plan),
      kernel_(context.find(
          call.kernels,
          ElementwiseKey{
              call.op, call.dy.is_present ? call.parameters.backward_pass() : Pass::forward,
              call.parameters.activation(), call.x[0].dtype, plan.view.form, plan.shape_class})) {
  if (call.parameters.wants_gradients() || call.dbias[0] != nullptr || call.dbias[1] != nullptr)
    fold_.emplace(context, plan.fold);
}

template <class Visit>
void ElementwiseSweep::for_each_run(const Visit& visit) const {
  const ElementwiseView& view = plan_.view;
  const std::int64_t limit = context_.machine.max_extent;
  for (std::int64_t segment = 0; segment < view.segments; ++segment) {
    for (std::int64_t row = 0, rows = 0; row < view.rows; row += rows) {
      rows = rows_in_run(view, row, limit);
      for (std::int64_t column = 0; column < view.width; column += limit)
        visit(segment, Region{row, column, rows, std::min(limit, view.width - column)});
    }
  }
}

Buffer<2> ElementwiseSweep::buffer(const Matrix& matrix, std::int64_t segment,
                                   const Region& region) const {
  if (!matrix.is_present) return {};
  const ElementwiseView& view = plan_.view;
  // A matrix with gaps is never regrouped: then the view has its width.
  const std::int64_t step = matrix.is_dense() ? view.width : matrix.stride;
  const std::int64_t first = (region.row * view.segments + segment) * step + region.column;
  return {matrix.at(0, first), region.width, {{{region.rows, view.segments * step}}}};
}

/// Fills in what both directions have, and runs the kernel.
template <class Arguments>
void ElementwiseSweep::launch(Arguments& arguments, ActivationArguments& act, std::int64_t segment,
                              const Region& region) const {
  const ElementwiseView& view = plan_.view;
  const Machine& machine = context_.machine;
  for (int side = 0; side < sides_of(call_.op); ++side)
    arguments.x[side] = buffer(call_.x[side], segment, region);
  arguments.rows_per_channel =
      static_cast<int>(std::min(rows_per_channel(view), machine.max_extent));

  const std::int64_t first = (region.row * view.segments + segment) * view.width + region.column;
  call_.parameters.describe(
      act, {first, 1, view.segments * view.width}, view.form, first,
      view.form == Form::rows ? std::min(view.channels.count, region.rows) : region.width);
  context_.run(context_.caller, kernel_, arguments,
               machine.threads_for(static_cast<double>(region.rows * region.width), kGrain));
}

void ElementwiseSweep::run_forward() const {
  for_each_run([&](std::int64_t segment, const Region& region) {
    ElementwiseForwardArguments arguments;
    EpilogueArguments& epilogue = arguments.epilogue;
    for (int side = 0; is_linear(call_.op) && side < sides_of(call_.op); ++side) {
      epilogue.bias[side] = call_.bias[side].buffer(Range{region.column, region.width});
      epilogue.saved[side] = buffer(call_.saved[side], segment, region);
    }
    epilogue.y = buffer(call_.y[0], segment, region);
    launch(arguments, epilogue.act, segment, region);
  });
}

void ElementwiseSweep::run_backward() const {
  const ElementwiseView& view = plan_.view;
  const bool by_rows = view.form == Form::rows;
  const int span = plan_.summation.span(view.form);
  const int parameter_sums = call_.parameters.sum_count();
  const int bias_sums = is_linear(call_.op) ? sides_of(call_.op) : 0;

  // One below the other, each [block][row] in the rows form, and else [block][column].
  const std::int64_t blocks = ceil_div(by_rows ? view.width : view.rows, span);
  const std::int64_t members = by_rows ? view.rows : view.segments * view.width;
  const int count = parameter_sums + bias_sums;
  const Matrix all_sums = count == 0 ? Matrix{} : context_.take_scratch(count * blocks, members);
  const auto sums = [&](int which) { return all_sums.part({which * blocks, 0, blocks, members}); };

  for_each_run([&](std::int64_t segment, const Region& region) {
    const Region own = by_rows ? Region{region.column / span, region.row,
                                        ceil_div(region.width, span), region.rows}
                               : Region{region.row / span, segment * view.width + region.column,
                                        ceil_div(region.rows, span), region.width};
    ElementwiseBackwardArguments arguments{.dy = buffer(call_.dy, segment, region),
                                           .terms = plan_.summation.terms};
    for (int side = 0; side < sides_of(call_.op); ++side)
      arguments.dx[side] = buffer(call_.y[side], segment, region);
    for (int i = 0; i < parameter_sums; ++i) arguments.parameter_sums[i] = sums(i).buffer(own);
    for (int side = 0; side < bias_sums; ++side)
      arguments.bias_sums[side] = sums(parameter_sums + side).buffer(own);
    launch(arguments, arguments.act, segment, region);
  });

  for (int i = 0; i < parameter_sums; ++i) {
    const Parameters::Entry& parameter = call_.parameters.of_sum(i);
    fold(sums(i), parameter.broadcast, parameter.gradient);
  }
  for (int side = 0; side < bias_sums; ++side)
    fold(sums(parameter_sums + side), {1, call_.x[0].width}, call_.dbias[side]);
}

void ElementwiseSweep::fold(const Matrix& sums, Broadcast broadcast, float* totals) const {
  if (totals == nullptr || broadcast.count == 0) return;
  // In the rows form, each row of the input has become a column of partial sums.
  if (plan_.view.form == Form::rows && broadcast.count > 1) broadcast.inner /= plan_.view.width;
  const std::int64_t outer =
      sums.size() == 0 ? 0 : sums.size() / (broadcast.count * broadcast.inner);
  (*fold_)(reinterpret_cast<const float*>(sums.data), outer, broadcast.count, broadcast.inner,
           totals);
}

void ElementwiseSweep::run() const { call_.dy.is_present ? run_backward() : run_forward(); }

}  // namespace lull::detail
