// A kernel's view of its Arguments.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernel_arguments.h"
#include "kernel_key.h"
#include "math/primitives.h"

namespace lull::generators {

using detail::Form;
using detail::Integer;
using detail::KernelKey;
using detail::Op;
using detail::Pass;
using detail::Real;
using detail::ShapeClass;
using detail::Slot;
using detail::wide_lanes;
using Halide::Func;
using Halide::RDom;
using Halide::Var;

// The names under which fields of Arguments appear in a pipeline.
std::string argument_name(Slot slot);
std::string argument_name(Integer which);
std::string argument_name(Real which);
std::string constant_name(int parameter);
std::string key_name(int parameter);
std::string position_name(int term);

/// Starts every dimension at 0, as the runtime does.
void start_at_zero(Halide::OutputImageParam buffer);

/// A buffer of the call, read and written as f32 whatever its storage type. Dimension 0 is dense.
class Operand {
 public:
  Operand(Slot slot, int rank, DType dtype, Halide::Type element);

  template <class... Index>
  Expr operator()(const Index&... index) const {
    return load({Expr(index)...});
  }

  /// Evaluates to `result`, writing `value` on the way unless the caller left this operand out.
  [[nodiscard]] Expr also_store(const std::vector<Expr>& index, const Expr& value,
                                const Expr& result) const;

  [[nodiscard]] Expr load(const std::vector<Expr>& index) const;

  /// The element as it is stored.
  [[nodiscard]] Expr bits(const std::vector<Expr>& index) const { return buffer_(index); }

  /// `otherwise` if the caller left this operand out.
  [[nodiscard]] Expr load_or(const std::vector<Expr>& index, float otherwise) const {
    return if_else(is_present(), load(index), otherwise);
  }

  [[nodiscard]] Expr extent(int dimension) const { return buffer_.dim(dimension).extent(); }
  [[nodiscard]] Expr is_present() const { return extent(0) > 0; }

  [[nodiscard]] Halide::ImageParam parameter() const { return buffer_; }

  /// Tells the compiler a stride that never varies.
  void fix_stride(int dimension, int stride) { buffer_.dim(dimension).set_stride(stride); }

 private:
  Halide::ImageParam buffer_;
  DType dtype_;
};

/// Hands out each argument of one pipeline. Halide wants a single object per name.
class Operands {
 public:
  Operand& buffer(Slot slot, int rank, DType dtype = DType::f32);
  /// A buffer of pairs of bf16, which has only bits().
  Operand& pairs(Slot slot, int rank);
  Expr integer(Integer which) { return scalar(Halide::Int(32), argument_name(which)); }
  Expr real(Real which) { return scalar(Halide::Float(32), argument_name(which)); }
  Expr constant(int parameter) { return scalar(Halide::Float(32), constant_name(parameter)); }
  Expr key(int parameter) { return scalar(Halide::UInt(64), key_name(parameter)); }

  /// The place in the whole tensor's logical order of the element at `index`.
  Expr position(const std::vector<Expr>& index);

  /// Tells an autoscheduler what the arguments handed out so far will be.
  void estimate(const std::function<Halide::Region(Slot, int rank)>& region_of,
                const std::vector<int>& integers);

 private:
  Expr scalar(Halide::Type type, const std::string& name);

  std::map<Slot, Operand> buffers_;
  std::map<std::string, Halide::Param<>> scalars_;
};

/// Each vector access to `slot` also prefetches what lies `steps` further along `dimension`.
/// Halide's own directive is non-temporal, and would put a loop inside the register tile.
struct ReadAhead {
  Slot slot;
  int dimension;
  Expr steps;
};

/// The last stage of a kernel, and the slots that receive its values.
struct Output {
  Func stage;
  std::vector<Slot> slots;
  std::vector<ReadAhead> read_ahead{};  // part of the schedule
  int tail_lanes = 0;       // also: the vector that masked tails go by, where loops take several
  bool is_wide = false;     // also: GPU threads take whole aligned vectors, all in range or all out
  bool feeds_sums = false;  // so even in 16 bits its arithmetic must be that of f32
};

inline std::vector<Expr> values_of(const Halide::FuncRef& call) {
  return call.size() == 1 ? std::vector<Expr>{call} : Halide::Tuple(call).as_vector();
}

inline Expr ceil_div(const Expr& a, const Expr& b) { return (a + b - 1) / b; }

/// The size of equal blocks of at most `limit` that cover `count`, their number a multiple of
/// `ways`.
inline Expr even_block(const Expr& count, const Expr& limit, const Expr& ways = 1) {
  return max(ceil_div(count, max(ceil_div(count, limit * ways), 1) * ways), 1);
}

}  // namespace lull::generators
