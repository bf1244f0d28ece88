#include "activations/inspect.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "activations/list.h"

namespace lull::generators {
namespace {

using namespace Halide::Internal;

constexpr const char* kSymbolicInput = "x";

Activated symbolically(const Activation& activation) {
  std::vector<Expr> parameters;
  parameters.reserve(activation.parameter_names.size());
  for (const std::string& name : activation.parameter_names)
    parameters.push_back(Variable::make(Halide::Float(32), name));
  return activation.apply(Variable::make(Halide::Float(32), kSymbolicInput), parameters);
}

/// Counts each term once, and not those of the parameters alone.
class CountFlops : public IRGraphVisitor {
 public:
  void include(const Expr& term) override {
    if (!seen_.insert(term).second || !expr_uses_var(term, kSymbolicInput)) return;
    const Call* call = term.as<Call>();
    if (term.type().is_float() &&
        (term.as<Add>() || term.as<Sub>() || term.as<Mul>() || term.as<Div>()))
      ++count;
    if (call != nullptr && call->name == fma(term, term, term).as<Call>()->name) count += 2;
    term.accept(this);
  }

  int count = 0;

 private:
  std::set<Expr, IRGraphDeepCompare> seen_;
};

/// Halide's printer rounds constants, and repeats a shared term each time that it is used.
class WriteOut : public IRGraphVisitor {
 public:
  void include(const Expr& term) override {
    const auto [known, is_new] = numbers_.try_emplace(term.get(), numbers_.size());
    text += fmt::format("#{}", known->second);
    if (!is_new) return;
    const Halide::Type type = term.type();
    text += fmt::format("({} {} {} ", static_cast<int>(term.node_type()),
                        static_cast<int>(type.code()), type.bits());
    if (const auto* number = term.as<FloatImm>()) text += fmt::format("{:a}", number->value);
    if (const auto* number = term.as<IntImm>()) text += std::to_string(number->value);
    if (const auto* number = term.as<UIntImm>()) text += std::to_string(number->value);
    if (const auto* variable = term.as<Variable>()) text += variable->name;
    if (const auto* let = term.as<Let>()) text += let->name;
    if (const auto* call = term.as<Call>()) text += call->name;
    term.accept(this);
    text += ')';
  }

  std::string text;

 private:
  std::map<const IRNode*, std::size_t> numbers_;
};

}  // namespace

ActivationInterface interface_of(std::string_view activation) {
  const Activation& found = activation_named(activation);
  return {found.signature, found.parameter_names};
}

int flops_of(std::string_view activation, detail::Pass pass) {
  const Activated at = symbolically(activation_named(activation));
  CountFlops counter;
  counter.include(pass == detail::Pass::forward ? at.value : at.slope);
  for (const Expr& slope : at.parameter_slopes) {
    if (pass == detail::Pass::backward_parameters) counter.include(slope);
  }
  return counter.count;
}

std::string formulas_of(const Activation& activation) {
  const Activated at = symbolically(activation);
  std::vector<Expr> terms{at.value, at.slope, at.short_value, at.steady_value};
  std::ranges::copy(at.parameter_slopes, std::back_inserter(terms));
  WriteOut writer;
  for (const Expr& term : terms) {
    if (term.defined()) writer.include(term);
    writer.text += ';';
  }
  return fmt::format("{} {} {}", activation.parameter_names, activation.signature.drawn,
                     writer.text);
}

std::string formulas_of(std::string_view activation) {
  return formulas_of(activation_named(activation));
}

}  // namespace lull::generators
