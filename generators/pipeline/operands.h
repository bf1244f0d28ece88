// A kernel's view of its struct of arguments.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "abi/arguments.h"
#include "abi/names.h"
#include "math/primitives.h"

namespace lull::generators {

using detail::AnyBuffer;
using detail::Buffer;
using detail::Op;
using detail::Pass;
using detail::wide_lanes;
using Halide::Func;
using Halide::RDom;
using Halide::Var;

/// A scalar or a Buffer in a struct of arguments. Offsets are in bytes from the struct's start.
struct Field {
  std::string name;  // as in the struct; an array's elements get their index too
  std::size_t offset;
  Halide::Type type{};  // of a scalar

  int rank = 0;  // of a Buffer
  std::size_t extents = 0, strides = 0;
};

/// Starts every dimension at 0, as the runtime does.
void start_at_zero(Halide::OutputImageParam buffer);

/// A buffer of the call, read and written as f32 whatever its storage type. Dimension 0 is dense.
class Operand {
 public:
  Operand(const std::string& name, int rank, DType dtype, Halide::Type element);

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
  [[nodiscard]] Expr load_or(const std::vector<Expr>& index, const Expr& otherwise) const {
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

/// Turns the fields of one kernel's struct into Halide's parameters:
///
///     const auto& args = operands.bind<SumArguments>();
///     const Operand& partials = operands.buffer(args.partials);
///
/// Each field has one parameter, however often it is asked for.
class Operands {
 public:
  /// The struct that it returns holds no values. Its members only stand for the kernel's arguments.
  template <class Arguments>
  const Arguments& bind() {
    const auto arguments = std::make_shared<Arguments>();
    bound_ = arguments;
    if (offset_of(&arguments->caller) != 0) throw std::logic_error("the Caller has to come first");
    add("", *arguments);
    caller_ = &arguments->caller;
    return *arguments;
  }

  template <int rank>
  Operand& buffer(const Buffer<rank>& field, DType dtype = DType::f32) {
    return buffer(field, rank, dtype);
  }
  /// With only the first `rank` of its dimensions.
  Operand& buffer(const AnyBuffer& field, int rank, DType dtype);
  /// Of some other `element`, which only bits() can read.
  Operand& raw_buffer(const AnyBuffer& field, int rank, Halide::Type element);

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Expr scalar(const Number& field) {
    const Field& found = fields_[index_of(&field)];
    return scalars_.try_emplace(found.name, found.type, found.name).first->second;
  }
  Expr threads() { return scalar(caller_->threads); }

  /// Before the field is first used.
  void rename(const void* field, std::string name) {
    fields_[index_of(field)].name = std::move(name);
  }
  [[nodiscard]] const std::string& name_of(const void* field) const {
    return fields_[index_of(field)].name;
  }
  [[nodiscard]] const std::vector<Field>& fields() const { return fields_; }

  /// Those that have been handed out.
  [[nodiscard]] std::vector<Halide::Parameter> parameters() const;

 private:
  [[nodiscard]] std::size_t offset_of(const void* member) const {
    return static_cast<const std::byte*>(member) - static_cast<const std::byte*>(bound_.get());
  }
  [[nodiscard]] std::size_t index_of(const void* field) const;

  template <class Member>
  void add(const std::string& name, Member& member) {
    if constexpr (std::is_arithmetic_v<Member>) {
      fields_.push_back({name, offset_of(&member), Halide::type_of<Member>()});
    } else if constexpr (std::is_base_of_v<AnyBuffer, Member>) {
      fields_.push_back({name,
                         offset_of(&member),
                         {},
                         static_cast<int>(member.extents.size()),
                         offset_of(&member.extents),
                         offset_of(&member.strides)});
    } else if constexpr (requires { member.size(); }) {
      for (std::size_t i = 0; i < member.size(); ++i)
        add(name + "_" + std::to_string(i), member[i]);
    } else {
      // Only within an array does a struct's name tell its members apart.
      const bool is_element = !name.empty() && std::isdigit(name.back()) != 0;
      detail::for_each_field(member, [&](std::string_view own, auto& inner) {
        add((is_element ? name + "_" : "").append(own), inner);
      });
    }
  }

  std::shared_ptr<const void> bound_;
  const detail::Caller* caller_ = nullptr;
  std::vector<Field> fields_;
  std::map<std::string, Operand> buffers_;
  std::map<std::string, Halide::Param<>> scalars_;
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
