#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class MaskLoads : public Mutator {
 public:
  explicit MaskLoads(Expr mask) : mask_(std::move(mask)) {}

 private:
  using IRMutator::visit;

  Expr visit(const Load* load) override {
    if (load->type.lanes() != mask_.type().lanes()) return load;
    return make_load(*load, load->type, load->index,
                     is_const_one(load->predicate) ? mask_ : load->predicate && mask_,
                     load->alignment);
  }

  Expr mask_;
};

class MaskBranches : public Mutator {
  using IRMutator::visit;

  Expr visit(const Call* original) override {
    Expr mutated = IRMutator::visit(original);
    const Call* call = mutated.as<Call>();
    if (!call->is_intrinsic(Call::if_then_else) || call->args.size() != 3) return mutated;
    const Expr& condition = call->args[0];
    if (const Broadcast* uniform = condition.as<Broadcast>())
      return if_else(uniform->value, call->args[1], call->args[2]);
    if (condition.type().is_scalar()) return mutated;
    return select(condition, MaskLoads(condition).apply(call->args[1]),
                  MaskLoads(!condition).apply(call->args[2]));
  }
};

}  // namespace

Stmt mask_loads(const Stmt& body) { return MaskBranches().apply(body); }

}  // namespace lull::generators::lowering
