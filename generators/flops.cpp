#include "catalog.h"
#include "ops/operands.h"
#include "table.h"

namespace lull::generators {
namespace {

using namespace Halide::Internal;

constexpr const char* kInput = "input";

/// Counts each term once, and not those of the parameters alone.
class CountFlops : public IRGraphVisitor {
 public:
  void include(const Expr& term) override {
    if (!seen_.insert(term).second || !expr_uses_var(term, kInput)) return;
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

}  // namespace

int flops_of(std::string_view activation, Pass pass) {
  const Activation& chosen = activation_named(activation);
  const Activated at = chosen.apply(
      Variable::make(Halide::Float(32), kInput),
      std::vector(chosen.signature.parameters, Variable::make(Halide::Float(32), "parameter")));
  CountFlops counter;
  counter.include(pass == Pass::forward ? at.value : at.slope);
  for (const Expr& slope : at.parameter_slopes) {
    if (pass == Pass::backward_parameters) counter.include(slope);
  }
  return counter.count;
}

}  // namespace lull::generators
