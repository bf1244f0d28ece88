#include "ops/channels.h"

#include "math/storage.h"

namespace lull::generators {
namespace {

using namespace Halide::Internal;

constexpr const char* kInput = "input";

/// Replaces each largest term that does not involve the input by what `lift` makes of it.
class LiftInvariants : public IRGraphMutator {
 public:
  explicit LiftInvariants(std::function<Expr(const Expr&)> lift) : lift_(std::move(lift)) {}

  using IRGraphMutator::mutate;
  Expr mutate(const Expr& term) override {
    const Call* call = term.as<Call>();
    const bool is_ready = is_const(term) || (call != nullptr && call->call_type == Call::Halide);
    if (is_ready || !term.type().is_float() || expr_uses_var(term, kInput))
      return IRGraphMutator::mutate(term);
    if (!lifted_.contains(term)) lifted_[term] = lift_(term);
    return lifted_.at(term);
  }

 private:
  std::function<Expr(const Expr&)> lift_;
  std::map<Expr, Expr, IRGraphDeepCompare> lifted_;
};

}  // namespace

Channels::Channels(Operands& operands, Activation activation, Form form, Var index)
    : operands_(operands), activation_(std::move(activation)), index_(std::move(index)) {
  for (int i = 0; i < activation_.parameters; ++i) {
    // The buffer holds one value per channel, a single value, or nothing for a constant.
    const Operand& values = operands.buffer(Slot::parameter + i, 1);
    const Expr count = values.extent(0);
    const Expr channel =
        form == Form::rows ? index_ / operands.integer(Integer::rows_per_channel) % count : index_;
    const Expr scalar = if_else(count == 1, values(0), Halide::Param<float>(constant_name(i)));
    parameters_.emplace_back(add_stage(if_else(count > 1, values(channel), scalar))(index_));
  }
}

Func Channels::add_stage(const Expr& value) {
  Func stage("per_channel");
  stage(index_) = value;
  return stages.emplace_back(stage);
}

Activated Channels::activate(const Expr& x, const Expr& index) {
  LiftInvariants lift([this](const Expr& term) { return add_stage(term)(index_); });
  const auto finish = [&](Expr& term) {
    term = graph_substitute(kInput, x, graph_substitute(index_.name(), index, lift.mutate(term)));
  };
  Activated result = activation_.apply(Variable::make(Halide::Float(32), kInput), parameters_);
  finish(result.value);
  finish(result.slope);
  std::ranges::for_each(result.parameter_slopes, finish);
  return result;
}

Expr Channels::finish_product(std::vector<Expr> products, DType dtype, const Expr& column,
                              const Expr& row) {
  for (int side = 0; side < std::ssize(products); ++side) {
    products[side] += add_stage(operands_.buffer(Slot::bias + side, 1).or_zero(index_))(column);
  }
  Expr y = activate(products[0], column).value;
  if (products.size() == 2) y *= products[1];
  for (int side = 0; side < std::ssize(products); ++side) {
    y = operands_.buffer(Slot::saved + side, 2, dtype).also_store({column, row}, products[side], y);
  }
  return narrow(dtype, y);
}

}  // namespace lull::generators
