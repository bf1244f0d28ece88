#include "blocked_product.h"

namespace lull::detail {
namespace {

/// A few rows do not repay packing, so they read a weight as it is.
bool is_worth_packing(const ProductOperands& operands) {
  const RightOperand& right = operands.right[0];
  const bool streams = right.form == Form::in_out && operands.left[0].dtype != DType::bf16;
  return right.has_paired_outputs ||
         (right.form != Form::packed && operands.y.rows > (streams ? kSomeRows : kFewRows));
}

bool may_pair(const ProductOperands& operands) {
  return operands.left[0].dtype == DType::bf16 && operands.pass != Pass::weight_gradient &&
         (operands.right[0].form == Form::packed || is_worth_packing(operands));
}

/// The instruction for pairs flushes subnormals. If every product is a multiple of 2⁻¹²⁶ it meets
/// none, and then it gives the very bits of two FMAs.
bool pairs_are_exact(int left_exponent, int right_exponent) {
  constexpr int kLastBit = 127 + 7;  // a bf16 is a multiple of 2^(biased exponent − this)
  return std::min(left_exponent, right_exponent) > 0 &&
         left_exponent + right_exponent - 2 * kLastBit >= -126;
}

/// The size of equal parts of whole `unit`s that cover `count`, none much above `limit`.
std::int64_t even_part(std::int64_t count, std::int64_t limit, std::int64_t unit) {
  return ceil_div(ceil_div(count, ceil_div(count, std::max(limit, unit))), unit) * unit;
}

}  // namespace

/// One thread's share of the result, with its scratch.
class BlockedProduct::Job {
 public:
  Job(const BlockedProduct& product, Worker& worker, const Piece& share)
      : product_(product),
        operands_(product.operands_),
        worker_(worker),
        share_(share),
        scratch_(worker.scratch),
        rows_(even_part(share.rows, product.route().block_rows, product.route().tile_rows)),
        columns_(
            even_part(share.width, product.route().block_columns, product.route().tile_columns)) {
    constexpr std::int64_t kLeftElements = 1 << 20, kRightBytes = 1 << 18;
    const auto whole_blocks = [](std::int64_t terms) {
      return std::clamp<std::int64_t>(terms / kDepthBlock * kDepthBlock, kDepthBlock, kDeepDepth);
    };
    const auto weight_bytes = static_cast<std::int64_t>(size_of(operands_.right[0].memory.dtype));
    if (product.widen_ != nullptr) left_terms_ = whole_blocks(kLeftElements / rows_);
    // An [in, out] weight that is not packed has to stay in the cache for the next tile of rows.
    if (product.packer_.packs() || operands_.right[0].form == Form::in_out)
      right_terms_ = whole_blocks(kRightBytes / weight_bytes / columns_);

    const std::int64_t depth = operands_.depth() + 1;  // with room for a padding term
    for (int side = 0; side < operands_.sides(); ++side) {
      const bool is_forward = operands_.pass == Pass::forward;
      if (product.epilogue_ != nullptr && (is_forward || side == 0))
        sums_[side] = scratch_.take(rows_ * columns_);
      if (product.widen_ != nullptr && (!is_forward || side == 0))
        left_[side].room = scratch_.take(padded(rows_) * padded(std::min(depth, left_terms_)));
      if (product.packer_.packs())
        right_[side].room = scratch_.take(columns_ * std::min(depth, right_terms_));
    }
    if (operands_.depth() > kDeepDepth)
      totals_ = static_cast<double*>(worker.scratch.take(rows_ * columns_ * sizeof(double)));
  }

  void run() {
    for (std::int64_t row = 0; row < share_.rows; row += rows_) {
      for (std::int64_t column = 0; column < share_.width; column += columns_) {
        block_ = {share_.row + row, share_.column + column, std::min(rows_, share_.rows - row),
                  std::min(columns_, share_.width - column)};
        run_block();
      }
    }
  }

 private:
  struct Terms {
    std::int64_t first, count;
    bool operator==(const Terms&) const = default;
  };

  /// The latest copy of a part of an operand. The next block may want the same part.
  template <class Copy>
  struct Staged {
    float* room = nullptr;
    std::pair<std::int64_t, Terms> holds{-1, {}};  // from which row or column, and which terms
    Copy copy{};
  };
  struct Left {
    Matrix matrix;  // counts pairs as f32
    bool is_paired = false;
    int least_exponent = 0;
  };

  /// An odd number of cache lines, so that rows that far apart fall into different sets.
  static std::int64_t padded(std::int64_t floats) {
    return (ceil_div(floats, kPanelWidth) | 1) * kPanelWidth;
  }

  /// Visits at least one part, since an empty sum has to write its zeros.
  template <class Visit>
  static void for_each_part(Terms terms, std::int64_t limit, const Visit& visit) {
    for (std::int64_t done = 0; done < terms.count || done == 0; done += limit)
      visit(Terms{terms.first + done, std::min(limit, terms.count - done)});
  }

  void call(const Kernel& kernel) { product_.context_.run(worker_, kernel, arguments_, 0, 1); }

  void run_block() {
    const bool adds_sides = operands_.pass != Pass::forward;
    std::array<Matrix, kMaxSides> sums;
    for (int side = 0; side < (adds_sides ? 1 : operands_.sides()); ++side) {
      sums[side] = sums_[side] != nullptr ? Matrix::dense(sums_[side], block_.rows, columns_)
                                          : operands_.y.part(block_);
      sum(side, adds_sides ? operands_.sides() : side + 1, sums[side]);
    }
    if (product_.epilogue_ == nullptr) return;
    for (int side = 0; side < kMaxSides; ++side)
      describe(arguments_[Slot::x + side], sums[side], {0, 0, block_.rows, block_.width});
    operands_.describe_result(arguments_, block_);
    call(*product_.epilogue_);
  }

  /// Writes the sum of the products of sides `first` to `end`.
  void sum(int first, int end, const Matrix& to) {
    const Terms all{0, operands_.depth()};
    if (totals_ == nullptr) {
      for (int side = first; side < end; ++side) multiply(side, all, to, side > first);
      return;
    }
    const auto for_each_sum = [&](const auto& visit) {
      for (std::int64_t row = 0; row < block_.rows; ++row) {
        auto* partial = reinterpret_cast<float*>(to.at(row, 0));
        for (std::int64_t column = 0; column < block_.width; ++column)
          visit(partial[column], totals_[row * columns_ + column]);
      }
    };
    std::fill_n(totals_, rows_ * columns_, 0);
    for (int side = first; side < end; ++side) {
      for_each_part(all, kDeepDepth, [&](Terms terms) {
        multiply(side, terms, to, /*accumulates=*/false);
        for_each_sum([](float partial, double& total) { total += partial; });
      });
    }
    for_each_sum([](float& result, double total) { result = static_cast<float>(total); });
  }

  void multiply(int side, Terms terms, const Matrix& to, bool accumulates) {
    const int left_side = operands_.pass == Pass::forward ? 0 : side;
    for_each_part(terms, left_terms_, [&](Terms outer) {
      for_each_part(outer, right_terms_, [&](Terms inner) {
        const RightOperand right = stage_right(side, inner);
        right.describe(arguments_[Slot::weight]);
        arguments_[Integer::depth] =
            static_cast<int>(right.form == Form::packed ? right.padded_depth() : right.depth);
        arguments_[Integer::outputs] = static_cast<int>(block_.width);
        arguments_[Integer::accumulates] = accumulates || inner.first > terms.first ? 1 : 0;
        multiply_rows(stage_left(left_side, outer, right.least_exponent), inner.first - outer.first,
                      right.form, to);
      });
    });
  }

  void multiply_rows(const Left& left, std::int64_t first_term, Form form, const Matrix& to) {
    const auto run = [&](const Kernel& kernel, std::int64_t row, std::int64_t rows) {
      const Piece piece = operands_.left_piece(
          row, rows, left.is_paired ? first_term / 2 : first_term, arguments_[Integer::depth]);
      const std::byte* start = left.matrix.at(piece.row, piece.column);
      const Axis along{piece.width, 1}, down{piece.rows, left.matrix.stride};
      if (left.is_paired || form == Form::out_in) {
        describe(arguments_[Slot::x], start, {along, down});
      } else if (operands_.pass == Pass::weight_gradient) {
        describe(arguments_[Slot::x], start, {{1, 1}, down, along});
      } else {
        describe(arguments_[Slot::x], start, {{1, 1}, along, down});
      }
      describe(arguments_[Slot::y], to, {row, 0, rows, block_.width});
      arguments_[Integer::rows] = static_cast<int>(rows);
      call(kernel);
    };
    const auto [tiles, rest] = left.is_paired ? product_.in_pairs_ : product_.singly_;
    std::int64_t row =
        tiles == nullptr ? 0 : block_.rows / tiles->route.tile_rows * tiles->route.tile_rows;
    if (row > 0) run(*tiles, 0, row);
    for (std::int64_t rows = 0; row < block_.rows; row += rows)
      run(*rest, row, rows = even_part(block_.rows - row, rest->route.tile_rows, 1));
  }

  RightOperand stage_right(int side, Terms terms) {
    const RightOperand part =
        operands_.right[side].part({terms.first, block_.column, terms.count, block_.width});
    auto& [room, holds, copy] = right_[side];
    if (room == nullptr) return part;
    const std::pair wanted(block_.column, terms);
    if (std::exchange(holds, wanted) != wanted) copy = product_.packer_.pack(worker_, part, room);
    return copy;
  }

  /// In pairs, unless that could change the product with such a right operand.
  Left stage_left(int side, Terms terms, int right_exponent) {
    const Matrix part = operands_.left[side].part(
        operands_.left_piece(block_.row, block_.rows, terms.first, terms.count));
    auto& [room, holds, copy] = left_[side];
    if (room == nullptr) return {part};

    const auto convert = [&, room = room](const Kernel& kernel, const Piece& size,
                                          std::int64_t stride) {
      Matrix to = Matrix::dense(room, size.rows, size.width);
      to.stride = stride;
      describe(arguments_[Slot::x], part, {0, 0, part.rows, part.width});
      describe(arguments_[Slot::y], to, size);
      if (part.size() > 0) call(kernel);
      return to;
    };
    const std::pair wanted(block_.row, terms);
    const bool is_new = std::exchange(holds, wanted) != wanted;
    const std::int64_t pairs = ceil_div(terms.count, 2);
    if (is_new && product_.pair_ != nullptr) {
      const std::int64_t stride = padded(pairs);  // the gaps become zeros too
      copy = {convert(*product_.pair_, {0, 0, block_.rows, stride}, stride), true,
              product_.packer_.least_exponent(worker_, room, 2 * block_.rows * stride)};
    }
    if (copy.is_paired ? !pairs_are_exact(copy.least_exponent, right_exponent) : is_new) {
      const Piece size = operands_.left_piece(0, block_.rows, 0, 2 * pairs);
      copy = {convert(*product_.widen_, size, padded(size.width))};
    }
    return copy;
  }

  const BlockedProduct& product_;
  const ProductOperands& operands_;
  Worker& worker_;
  Piece share_, block_{};
  Scratch::Frame scratch_;
  std::int64_t rows_, columns_;                                      // of a whole block
  std::int64_t left_terms_ = kDeepDepth, right_terms_ = kDeepDepth;  // that are staged at once
  std::array<float*, kMaxSides> sums_{};
  double* totals_ = nullptr;  // where adding all blocks of terms in f32 would drift
  std::array<Staged<Left>, kMaxSides> left_;
  std::array<Staged<RightOperand>, kMaxSides> right_;
  Arguments arguments_;
};

BlockedProduct::BlockedProduct(ContextState& context, Op op, Table<Kernel> kernels,
                               const ProductOperands& operands)
    : context_(context),
      operands_(operands),
      packer_(context, operands.right[0], is_worth_packing(operands), may_pair(operands)) {
  const auto& [pass, left, right, y, parameters, bias, saved] = operands;
  if (parameters != nullptr) {
    epilogue_ = &context.find(
        kernels,
        {.op = op, .activation = parameters->name(), .dtype = y.dtype, .form = Form::columns});
    parameters->check_against(*epilogue_);
  } else if (y.dtype != DType::f32) {
    epilogue_ = &context.find<Op::product>({.pass = Pass::narrow, .dtype = y.dtype});
  }

  const Form form = packer_.packs() ? Form::packed : right[0].form;
  singly_ = find_multiplier(form);
  if (packer_.measures()) {
    in_pairs_ = find_multiplier(Form::paired);
    pair_ = &context.find<Op::product>({.pass = Pass::pair, .dtype = DType::bf16});
  }
  // A transpose has each term in a cache line of its own, and often all in one set.
  const bool is_scattered =
      pass == Pass::weight_gradient && operands.depth() > kFewTerms && y.rows > kFewRows;
  const bool needs_padding = form == Form::packed && right[0].padded_depth() > operands.depth();
  if (left[0].dtype != DType::f32 || is_scattered || needs_padding)
    widen_ = &context.find<Op::product>({.pass = Pass::widen, .dtype = left[0].dtype});
}

BlockedProduct::Multiplier BlockedProduct::find_multiplier(Form form) const {
  const auto find = [&](ShapeClass shape_class) {
    return &context_.find<Op::product>(
        {.dtype = operands_.right[0].memory.dtype, .form = form, .shape_class = shape_class});
  };
  const ShapeClass own =
      product_class(operands_.y.rows, std::min<std::int64_t>(operands_.depth(), kDeepDepth));
  if (operands_.y.rows <= kFewRows) return {.rest = find(own)};
  if (form == Form::in_out) return {.rest = find(ShapeClass::few_rows)};
  return {.tiles = find(own), .rest = find(ShapeClass::few_rows)};
}

const Route& BlockedProduct::route() const {
  const auto [tiles, rest] = pair_ != nullptr ? in_pairs_ : singly_;
  return (tiles != nullptr ? tiles : rest)->route;
}

void BlockedProduct::run() const {
  // Multiply-adds that make a thread worth waking. Reading a weight costs as much as 8 rows do.
  constexpr double kGrain = 1 << 19;
  constexpr std::int64_t kRowsPerRead = 8;
  const Matrix& y = operands_.y;
  if (y.size() == 0) return;
  const double work =
      static_cast<double>(std::max(y.rows, kRowsPerRead) * y.width * operands_.sides()) *
      static_cast<double>(operands_.depth() + 16);

  const bool by_rows = y.rows > y.width;
  const std::int64_t length = by_rows ? y.rows : y.width,
                     unit = by_rows ? route().tile_rows : kPanelWidth;
  const std::int64_t units = ceil_div(length, unit);
  const auto jobs =
      static_cast<int>(std::min<std::int64_t>(context_.threads_for(work, kGrain), units));
  context_.share(jobs, jobs, [&](Worker& worker, std::int64_t job) {
    const auto edge = [&](std::int64_t at) {
      return std::min(start_of_part(units, at, jobs) * unit, length);
    };
    const std::int64_t first = edge(job), count = edge(job + 1) - first;
    Job(*this, worker, by_rows ? Piece{first, 0, count, y.width} : Piece{0, first, y.rows, count})
        .run();
  });
}

}  // namespace lull::detail
