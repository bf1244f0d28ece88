#include <ranges>

#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class HoistStores : public Mutator {
  using IRMutator::visit;
  using Wrapper = std::function<Stmt(const Stmt&)>;

  Expr visit(const Call* original) override {
    Expr mutated = IRMutator::visit(original);
    const Call* call = mutated.as<Call>();
    if (call->name != kAlsoStore) return mutated;

    // The load went through vectorisation, so it carries the right index and tail predicate.
    const Load* element = call->args[0].as<Load>();
    if (element == nullptr) throw std::logic_error("also_store lost track of its element");
    const Broadcast* uniform = call->args[3].as<Broadcast>();
    const Stmt store = IfThenElse::make(uniform != nullptr ? uniform->value : call->args[3],
                                        make_store(*element, call->args[1], element->index,
                                                   element->predicate, element->alignment));
    pending_.emplace_back([store](const Stmt& rest) { return Block::make(store, rest); });
    return call->args[2];
  }

  Expr visit(const Let* let) override {
    const Expr value = mutate(let->value);
    const auto position = std::ssize(pending_);
    Expr body = mutate(let->body);
    if (std::ssize(pending_) == position) return Let::make(let->name, value, body);
    // A store came out of the body, so the name has to be in scope out there too.
    pending_.insert(pending_.begin() + position, [name = let->name, value](const Stmt& rest) {
      return LetStmt::make(name, value, rest);
    });
    return body;
  }

  Stmt visit(const Store* store) override {
    const Stmt mutated = IRMutator::visit(store);
    return wrap(std::exchange(pending_, {}), mutated);
  }

  Stmt visit(const LetStmt* let) override {
    const Expr value = mutate(let->value);
    const std::vector<Wrapper> before = std::exchange(pending_, {});
    return wrap(before, LetStmt::make(let->name, value, mutate(let->body)));
  }

  static Stmt wrap(const std::vector<Wrapper>& wrappers, Stmt statement) {
    for (const Wrapper& wrapper : wrappers | std::views::reverse) statement = wrapper(statement);
    return statement;
  }

  std::vector<Wrapper> pending_;
};

}  // namespace

Stmt hoist_side_stores(const Stmt& body) { return HoistStores().apply(body); }

}  // namespace lull::generators::lowering
