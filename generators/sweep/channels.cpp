#include "sweep/channels.h"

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

}  // namespace

void Channels::use(const Activation& activation, const detail::ActivationArguments& arguments,
                   const Expr& rows_per_channel) {
  activation_ = &activation;
  arguments_ = &arguments;
  cycles = rows_per_channel.defined();
  for (int i = 0; i < activation.signature.parameters; ++i) {
    const auto& [field, constant, key] = arguments.parameters[i];
    const std::string& name = activation.parameter_names[i];
    operands_.rename(&field, name);
    operands_.rename(&constant, name + "_constant");
    operands_.rename(&key, name + "_key");
    if ((activation.signature.drawn >> i & 1) != 0) {
      parameters_.push_back(
          random_turns(operands_.scalar(key), Variable::make(Halide::Int(64), kPosition)));
      continue;
    }
    const Operand& values = operands_.buffer(field);
    const Expr count = values.extent(0);
    const Expr channel = cycles ? index_ / rows_per_channel % count : index_;
    const Expr scalar = if_else(count == 1, values(0), operands_.scalar(constant));
    parameters_.emplace_back(stage(if_else(count > 1, values(channel), scalar))(index_));
  }
}

void Channels::add_unit_case() {
  if (activation_->signature.parameters != 1 || activation_->signature.drawn != 0) return;
  const detail::ParameterArguments& only = arguments_->parameters[0];
  is_unit = !operands_.buffer(only.values).is_present() && operands_.scalar(only.constant) == 1.0F;
}

Expr Channels::position_of(const Element& element) const {
  const auto& [first, column_step, row_step, image_step] = arguments_->positions;
  Expr position = operands_.scalar(first);
  if (element.image.defined())
    position += cast<int64_t>(element.image) * operands_.scalar(image_step);
  position += cast<int64_t>(element.row) * operands_.scalar(row_step);
  return position + cast<int64_t>(element.column) * operands_.scalar(column_step);
}

Func Channels::stage(const Expr& value, std::vector<Var> others) {
  others.insert(others.begin(), index_);
  Func added("per_channel");
  added(others) = value;
  return stages.emplace_back(added);
}

Activated Channels::activate(const Expr& x, const Expr& index, const Element& element) {
  LiftInvariants lift([this](const Expr& term) { return stage(term)(index_); });
  const auto finish = [&](Expr& term) {
    term = lift.mutate(term);
    if (is_unit.defined())
      term = graph_substitute(parameters_[0], select(is_unit, 1.0F, parameters_[0]), term);
    term = graph_substitute(kInput, x, graph_substitute(index_.name(), index, term));
    term = graph_substitute(kPosition, position_of(element), term);
  };
  Activated result = activation_->apply(Variable::make(Halide::Float(32), kInput), parameters_);
  finish(result.value);
  finish(result.slope);
  for (Expr* other : {&result.short_value, &result.steady_value}) {
    if (other->defined()) finish(*other);
  }
  std::ranges::for_each(result.parameter_slopes, finish);
  return result;
}

}  // namespace lull::generators
