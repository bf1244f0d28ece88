#include "ops/channels.h"

#include "math/random.h"

namespace lull::generators {
namespace {

using namespace Halide::Internal;

constexpr const char* kInput = "input";
constexpr const char* kPosition = "position";

/// Replaces each largest term that does not involve the element by what `lift` makes of it.
class LiftInvariants : public IRGraphMutator {
 public:
  explicit LiftInvariants(std::function<Expr(const Expr&)> lift) : lift_(std::move(lift)) {}

  using IRGraphMutator::mutate;
  Expr mutate(const Expr& term) override {
    const Call* call = term.as<Call>();
    const bool is_ready = is_const(term) || (call != nullptr && call->call_type == Call::Halide);
    if (is_ready || !term.type().is_float() || expr_uses_var(term, kInput) ||
        expr_uses_var(term, kPosition))
      return IRGraphMutator::mutate(term);
    if (!lifted_.contains(term)) lifted_[term] = lift_(term);
    return lifted_.at(term);
  }

 private:
  std::function<Expr(const Expr&)> lift_;
  std::map<Expr, Expr, IRGraphDeepCompare> lifted_;
};

class ReplaceByOne : public IRGraphMutator {
 public:
  explicit ReplaceByOne(std::string stage) : stage_(std::move(stage)) {}

 private:
  using IRGraphMutator::visit;
  Expr visit(const Call* call) override {
    return call->name == stage_ ? 1.0F : IRGraphMutator::visit(call);
  }

  std::string stage_;
};

}  // namespace

Channels::Channels(Operands& operands, Activation activation, Var index, bool cycles)
    : cycles(cycles),
      operands_(operands),
      activation_(std::move(activation)),
      index_(std::move(index)) {
  for (int i = 0; i < activation_.signature.parameters; ++i) {
    if ((activation_.signature.drawn >> i & 1) != 0) {
      parameters_.push_back(
          random_turns(operands.key(i), Variable::make(Halide::Int(64), kPosition)));
      continue;
    }
    // The buffer holds one value per channel, a single value, or nothing for a constant.
    const Operand& values = operands.buffer(Slot::parameter + i, 1);
    const Expr count = values.extent(0);
    const Expr channel =
        cycles ? index_ / operands.integer(Integer::rows_per_channel) % count : index_;
    const Expr scalar = if_else(count == 1, values(0), operands.constant(i));
    parameters_.emplace_back(stage(if_else(count > 1, values(channel), scalar))(index_));
  }
}

Func Channels::stage(const Expr& value, std::vector<Var> others) {
  others.insert(others.begin(), index_);
  Func added("per_channel");
  added(others) = value;
  return stages.emplace_back(added);
}

Activated Channels::activate(const Expr& x, const Expr& index, const std::vector<Expr>& element) {
  LiftInvariants lift([this](const Expr& term) { return stage(term)(index_); });
  const auto finish = [&](Expr& term) {
    term = graph_substitute(kInput, x, graph_substitute(index_.name(), index, lift.mutate(term)));
    term = graph_substitute(kPosition, operands_.position(element), term);
  };
  Activated result = activation_.apply(Variable::make(Halide::Float(32), kInput), parameters_);
  finish(result.value);
  finish(result.slope);
  for (Expr* other : {&result.short_value, &result.steady_value}) {
    if (other->defined()) finish(*other);
  }
  std::ranges::for_each(result.parameter_slopes, finish);
  return result;
}

Expr Channels::is_unit() const {
  if (activation_.signature.parameters != 1) return const_false();
  return !operands_.buffer(Slot::parameter, 1).is_present() && operands_.constant(0) == 1.0F;
}

Expr Channels::at_unit(const Expr& value) const {
  return ReplaceByOne(stages.front().name()).mutate(value);
}

Expr Channels::finish_product(std::vector<Expr> products, DType dtype, const Expr& column,
                              const Expr& row) {
  for (int side = 0; side < std::ssize(products); ++side) {
    products[side] += stage(operands_.buffer(Slot::bias + side, 1).load_or({index_}, 0))(column);
  }
  Expr y = activate(products[0], column, {column, row}).value_for(dtype);
  if (products.size() == 2) y *= products[1];
  for (int side = 0; side < std::ssize(products); ++side) {
    y = operands_.buffer(Slot::saved + side, 2, dtype).also_store({column, row}, products[side], y);
  }
  return y;
}

}  // namespace lull::generators
