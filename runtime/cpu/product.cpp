// for each block of the result that this thread claims
//   for each side
//     for each plan.left_terms of the depth: copy those of the left operand, unless the copy has
//     them
//       for each plan.right_terms of those: pack them of the right operand, likewise
//         multiply whole tiles of rows, and then the rest
//   run the epilogue on the block's sums
#include "cpu/product.h"

#include "abi/staging.h"
#include "abi/sum.h"

namespace lull::detail::cpu {
namespace {

/// Visits at least one part, since an empty sum has to write its zeros.
template <class Visit>
void for_each_part(const Range& terms, std::int64_t limit, const Visit& visit) {
  for (std::int64_t done = 0; done < terms.count || done == 0; done += limit)
    visit(Range{terms.first + done, std::min(limit, terms.count - done)});
}

/// One thread's part in a product.
class Executor {
 public:
  Executor(ContextState& context, Worker& worker, const ProductCall& call,
           const ProductKernels& kernels, const ProductPlan& plan)
      : context_(context),
        worker_(worker),
        call_(call),
        kernels_(kernels),
        plan_(plan),
        frame_(worker.scratch),
        scratch_(plan.scratch.size > 0 ? frame_.take(plan.scratch.size) : nullptr) {}

  void run(const Region& block) {
    if (block.rows == 0 || block.width == 0) return;
    rows_ = {block.row, block.rows};
    outputs_ = {block.column, block.width};
    if (call_.role == ProductRole::forward) {
      ElementwiseForwardArguments arguments;
      for (int side = 0; side < call_.sides(); ++side)
        arguments.x[side] = sum({side, 1}, room_for_sums(side)).buffer();
      call_.describe(arguments.epilogue, block);
      context_.run(worker_, *kernels_.epilogue, arguments);
    } else if (kernels_.narrow != nullptr) {
      const Matrix sums = sum({0, call_.sides()}, room_for_sums(0));
      context_.run(worker_, *kernels_.narrow,
                   ConvertArguments{.source = sums.buffer(), .converted = call_.y.buffer(block)});
    } else {
      sum({0, call_.sides()}, call_.y.part(block));
    }
  }

 private:
  /// The latest copy of a part of an operand. The next block may want the same part.
  template <class Copy>
  struct Staged {
    /// Returns false if it has those already.
    bool move_to(const Range& rows_or_outputs, const Range& terms) {
      const std::pair wanted(rows_or_outputs, terms);
      return std::exchange(holds, wanted) != wanted;
    }

    std::pair<Range, Range> holds{};
    Copy copy{};
  };
  struct Left {
    Matrix matrix;  // counts pairs as f32
    bool is_paired = false;
    int least_exponent = 0;
  };

  [[nodiscard]] Matrix room_for_sums(int side) const {
    return Matrix::dense(scratch_ + plan_.scratch.sums[side], rows_.count, plan_.outputs.block_size)
        .part({0, 0, rows_.count, outputs_.count});
  }

  /// Writes the sum of the products of `sides` to `to`, and returns that.
  Matrix sum(const Range& sides, const Matrix& to) {
    const Range all{0, call_.depth()};
    const auto first = static_cast<int>(sides.first),
               end = static_cast<int>(sides.first + sides.count);
    if (kernels_.total == nullptr) {
      for (int side = first; side < end; ++side) multiply(side, all, to, side > first);
      return to;
    }

    float* const partials = scratch_ + plan_.scratch.partials;
    int parts = 0;
    for (int side = first; side < end; ++side) {
      for_each_part(all, kDeepDepth, [&](const Range& terms) {
        multiply(side, terms, Matrix::dense(partials + parts++ * to.size(), to.rows, to.width),
                 /*accumulates=*/false);
      });
    }
    for (std::int64_t row = 0; row < to.rows; ++row) {
      context_.run(
          worker_, *kernels_.total,
          SumArguments{.partials = {partials + row * to.width, to.width, {{{parts, to.size()}}}},
                       .terms = parts,
                       .totals = to.buffer({row, 0, 1, to.width})});
    }
    return to;
  }

  void multiply(int side, const Range& terms, const Matrix& to, bool accumulates) {
    const int left_side = call_.role == ProductRole::forward ? 0 : side;
    for_each_part(terms, plan_.left_terms, [&](const Range& outer) {
      for_each_part(outer, plan_.right_terms, [&](const Range& inner) {
        const RightOperand right = stage_right(side, inner);
        const Left left = stage_left(left_side, outer, right.least_exponent);
        multiply_rows(left, inner.first - outer.first, right, to,
                      accumulates || inner.first > terms.first);
      });
    });
  }

  void multiply_rows(const Left& left, std::int64_t first_term, const RightOperand& right,
                     const Matrix& to, bool accumulates) {
    const std::int64_t depth =
        right.order == RightOperand::Order::panels ? right.padded_depth() : right.depth;
    CpuProductArguments arguments{.sizes = {0, static_cast<int>(depth), static_cast<int>(to.width)},
                                  .accumulates = accumulates ? 1 : 0,
                                  .right = right.buffer()};
    const auto run = [&](const Kernel& kernel, std::int64_t row, std::int64_t rows) {
      const Region region =
          call_.left_region({row, rows}, {left.is_paired ? first_term / 2 : first_term, depth});
      const bool is_transposed = call_.role == ProductRole::weight_gradient;
      const std::int64_t stride = left.matrix.stride;
      arguments.sizes.rows = static_cast<int>(rows);
      arguments.left_rows = left.matrix.buffer(region);
      arguments.left_strided = {
          arguments.left_rows.data,
          1,
          {{{depth, is_transposed ? stride : 1}, {rows, is_transposed ? 1 : stride}}}};
      arguments.sums = to.buffer({row, 0, rows, to.width});
      context_.run(worker_, kernel, arguments);
    };
    const auto [tiles, rest] = left.is_paired ? kernels_.in_pairs : kernels_.singly;
    std::int64_t row = tiles == nullptr ? 0 : to.rows / tiles->knobs.rows * tiles->knobs.rows;
    if (row > 0) run(*tiles, 0, row);
    for (std::int64_t rows = 0; row < to.rows; row += rows)
      run(*rest, row, rows = even_part(to.rows - row, rest->knobs.rows, 1));
  }

  RightOperand stage_right(int side, const Range& terms) {
    const RightOperand part = call_.right[side].part(terms, outputs_);
    if (!kernels_.packer.packs()) return part;
    Staged<RightOperand>& staged = right_[side];
    if (staged.move_to(outputs_, terms))
      staged.copy = kernels_.packer.pack(worker_, part, scratch_ + plan_.scratch.right[side]);
    return staged.copy;
  }

  /// Pairs are the faster, but they flush subnormals. So the copy is in f32 if the smallest values
  /// of the two operands could give one.
  Left stage_left(int side, const Range& terms, int right_exponent) {
    const Matrix part = call_.left[side].part(call_.left_region(rows_, terms));
    if (kernels_.widen == nullptr) return {part};

    float* const room = scratch_ + plan_.scratch.left[side];
    const auto convert = [&](const Kernel& kernel, const Region& size, std::int64_t stride) {
      const Matrix to = Matrix::dense(room, size.rows, stride).part(size);
      if (part.size() > 0)
        context_.run(worker_, kernel,
                     ConvertArguments{.source = part.buffer(), .converted = to.buffer()});
      return to;
    };
    Left& copy = left_[side].copy;
    const bool is_new = left_[side].move_to(rows_, terms);
    const std::int64_t pairs = ceil_div(terms.count, 2);
    if (is_new && kernels_.pair != nullptr) {
      const std::int64_t stride = padded_stride(pairs);  // the gaps become zeros too
      copy = {convert(*kernels_.pair, {0, 0, rows_.count, stride}, stride), true,
              kernels_.packer.least_exponent(worker_, room, 2 * rows_.count * stride)};
    }
    if (copy.is_paired ? !pairs_are_exact(copy.least_exponent, right_exponent) : is_new) {
      const Region size = call_.left_region({0, rows_.count}, {0, 2 * pairs});
      copy = {convert(*kernels_.widen, size, padded_stride(size.width))};
    }
    return copy;
  }

  ContextState& context_;
  Worker& worker_;
  const ProductCall& call_;
  const ProductKernels& kernels_;
  const ProductPlan& plan_;
  Scratch::Frame frame_;
  float* scratch_;
  Range rows_{}, outputs_{};  // of the block
  std::array<Staged<Left>, kMaxSides> left_;
  std::array<Staged<RightOperand>, kMaxSides> right_;
};

}  // namespace

void Product::run() const {
  const ProductPlan plan = plan_product(kernels_.shape(call_), context_.machine, kernels_.knobs());
  context_.share(plan.jobs(), plan.threads(), [&](Worker& worker, Claims& claims) {
    Executor executor(context_, worker, call_, kernels_, plan);
    for (std::int64_t job = 0; claims.next(job);) executor.run(plan.block(job));
  });
}

}  // namespace lull::detail::cpu
