#include "elementwise_call.h"

namespace lull::detail {
namespace {

/// Elements that make a thread worth waking.
constexpr double kGrain = 1 << 14;

}  // namespace

ElementwiseCall::ElementwiseCall(ContextState& context, Op op, Table<Kernel> kernels, Pass pass,
                                 const ElementwiseOperands& operands, const Parameters& parameters)
    : context_(context), operands_(operands), parameters_(parameters), is_linear_(is_linear(op)) {
  if (is_linear_) form_ = Form::columns;
  if (is_linear_ && pass != Pass::forward) bias_sums_ = sides_of(op);
  if (operands.x[0].size() > 0) choose_view();

  kernel_ = &context.find(kernels, {.op = op,
                                    .pass = parameters.or_with_gradients(pass),
                                    .activation = parameters.name(),
                                    .dtype = operands.x[0].dtype,
                                    .form = form_,
                                    .shape_class = shape_class()});
  summation_ = choose_summation();
  parameters.check_against(*kernel_);
  parameter_sums_ = parameters.sum_count(*kernel_);
  if (parameter_sums_ > 0 || operands.dbias[0] != nullptr || operands.dbias[1] != nullptr)
    fold_.emplace(context);
}

void ElementwiseCall::choose_view() {
  const Matrix& x = operands_.x[0];
  const bool is_dense = x.is_dense() && operands_.x[1].is_dense() && operands_.dy.is_dense() &&
                        operands_.y[0].is_dense() && operands_.y[1].is_dense();
  // A kernel's row is the longest run over which each parameter is dense or does not change.
  width_ = is_dense && !is_linear_ ? x.size() : x.width;
  std::int64_t period = 1;
  for (const Parameters::Entry& parameter : parameters_.entries()) {
    const Spread spread = parameter.spread;
    if (spread.count == 1) continue;
    if (spread.inner == 1 || (channels_.count > 1 && channels_ != spread)) form_ = Form::columns;
    channels_ = spread;
    width_ = std::min(width_, spread.inner == 1 ? spread.count : spread.inner);
    period = std::max(period, spread.inner * spread.count);
  }
  if (form_ == Form::columns) slices_ = std::max<std::int64_t>(period / width_, 1);
  rows_ = width_ == x.size() ? 1 : x.size() / (slices_ * width_);
}

ShapeClass ElementwiseCall::shape_class() const {
  const auto& [x, dy, y, dbias, bias, saved] = operands_;
  if (!context_.device) {
    const bool streams = form_ == Form::columns && !is_linear_ && x[0].size() >= kStreamingElements;
    return streams ? ShapeClass::streaming : ShapeClass::general;
  }
  const bool is_wide = width_ % wide_lanes(x[0].dtype) == 0 && parameters_.are_aligned() &&
                       std::ranges::all_of(std::array{x[0], x[1], dy, y[0], y[1], bias[0], bias[1],
                                                      saved[0], saved[1]},
                                           &Matrix::stays_aligned);
  return is_wide ? ShapeClass::aligned : ShapeClass::general;
}

Summation ElementwiseCall::choose_summation() const {
  const Matrix& x = operands_.x[0];
  Summation summation = context_.summation(x, /*least_terms=*/2);
  if (context_.device && form_ == Form::rows && width_ <= context_.piece_limit) {
    const std::int64_t steps =
        ceil_div(width_, summation.lanes);  // equal blocks keep all threads busy
    summation.terms = static_cast<int>(ceil_div(steps, ceil_div(steps, summation.terms)));
  }
  return summation;
}

void ElementwiseCall::run_piece(Arguments& arguments, std::int64_t slice,
                                const Piece& piece) const {
  const auto describe_slice = [&](Slot slot, const Matrix& matrix) {
    if (!matrix.is_present) return describe(arguments[slot], matrix, piece);
    // A matrix with gaps is never regrouped: then width_ is its own width.
    const std::int64_t step = matrix.is_dense() ? width_ : matrix.stride;
    const std::int64_t first = (piece.row * slices_ + slice) * step + piece.column;
    describe(arguments[slot], matrix.at(0, first),
             {{piece.width, 1}, {piece.rows, slices_ * step}});
  };
  for (int side = 0; side < (operands_.x[1].is_present ? 2 : 1); ++side) {
    describe_slice(Slot::x + side, operands_.x[side]);
    describe_slice(Slot::y + side, operands_.y[side]);
    if (!is_linear_) continue;
    describe_slice(Slot::saved + side, operands_.saved[side]);
    describe(arguments[Slot::bias + side], operands_.bias[side], {0, piece.column, 1, piece.width});
  }
  arguments[Integer::block] = summation_.terms;
  arguments.positions = {(piece.row * slices_ + slice) * width_ + piece.column, 1,
                         slices_ * width_};
  if (operands_.dy.is_present) describe_slice(Slot::dy, operands_.dy);
  context_.run(*kernel_, arguments, static_cast<double>(piece.rows * piece.width), kGrain);
}

void ElementwiseCall::run_rows(const Sums& sums) const {
  const int span = summation_.span(form_);
  const std::int64_t limit = context_.piece_limit;
  const std::int64_t per_channel = channels_.count > 1 ? channels_.inner / width_ : 1;
  const std::int64_t cycle = per_channel * channels_.count;

  for (std::int64_t row = 0, rows = 0; row < rows_; row += rows) {
    // A piece is whole cycles through the channels, or whole channels, or a part of one channel.
    if (rows_ <= limit) {
      rows = rows_;
    } else if (cycle <= limit) {
      rows = std::min(limit / cycle * cycle, rows_ - row);
    } else if (per_channel <= limit) {
      rows = std::min(limit / per_channel * per_channel, cycle - row % cycle);
    } else {
      rows = std::min(limit, per_channel - row % per_channel);
    }
    for_each_piece(1, width_, limit, [&](const Piece& part) {
      Arguments arguments;
      arguments[Integer::rows_per_channel] = static_cast<int>(std::min(per_channel, limit));
      parameters_.describe(arguments, row * width_, std::min(channels_.count, rows), form_);
      for (int i = 0; i < parameter_sums_; ++i) {
        describe(arguments[Slot::sums + i], sums[i],
                 {part.column / span, row, ceil_div(part.width, span), rows});
      }
      run_piece(arguments, 0, {row, part.column, rows, part.width});
    });
  }
}

void ElementwiseCall::run_columns(const Sums& sums) const {
  const int terms = summation_.terms;
  for (std::int64_t slice = 0; slice < slices_; ++slice) {
    for_each_piece(rows_, width_, context_.piece_limit, [&](const Piece& piece) {
      Arguments arguments;
      const std::int64_t first = slice * width_ + piece.column;
      parameters_.describe(arguments, first, piece.width, form_);
      for (int i = 0; i < parameter_sums_ + bias_sums_; ++i) {
        describe(arguments[Slot::sums + i], sums[i],
                 {piece.row / terms, first, ceil_div(piece.rows, terms), piece.width});
      }
      run_piece(arguments, slice, piece);
    });
  }
}

void ElementwiseCall::fold(const Matrix& sums, Spread spread, float* totals) const {
  if (totals == nullptr || spread.count == 0) return;
  // In the rows form, each row of the input has become a column of partial sums.
  if (form_ == Form::rows && spread.count > 1) spread.inner /= width_;
  const std::int64_t outer = sums.size() == 0 ? 0 : sums.size() / (spread.count * spread.inner);
  (*fold_)(reinterpret_cast<const float*>(sums.data), outer, spread.count, spread.inner, totals);
}

void ElementwiseCall::run() const {
  Sums sums;
  for (int i = 0; i < parameter_sums_ + bias_sums_; ++i) {
    const bool by_rows = form_ == Form::rows;
    const std::int64_t blocks = ceil_div(by_rows ? width_ : rows_, summation_.span(form_));
    const std::int64_t members = by_rows ? rows_ : slices_ * width_;
    sums[i] = Matrix::dense(context_.take_scratch(blocks * members), blocks, members);
  }

  if (form_ == Form::rows) {
    run_rows(sums);
  } else {
    run_columns(sums);
  }

  for (int i = 0; i < parameter_sums_; ++i) {
    const Parameters::Entry& parameter = parameters_.of_sum(*kernel_, i);
    fold(sums[i], parameter.spread, parameter.gradient);
  }
  for (int side = 0; side < bias_sums_; ++side) {
    fold(sums[parameter_sums_ + side], {1, operands_.x[0].width}, operands_.dbias[side]);
  }
}

}  // namespace lull::detail
