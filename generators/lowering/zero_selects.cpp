#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class PutZeroSecond : public Mutator {
  using IRMutator::visit;

  Expr visit(const Select* original) override {
    Expr mutated = IRMutator::visit(original);
    const Select* choice = mutated.as<Select>();
    if (!is_const_zero(choice->true_value)) return mutated;
    return Select::make(Not::make(choice->condition), choice->false_value, choice->true_value);
  }
};

}  // namespace

Stmt put_zeros_second(const Stmt& body) { return PutZeroSecond().apply(body); }

}  // namespace lull::generators::lowering
