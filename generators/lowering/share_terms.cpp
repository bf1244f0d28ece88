#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class ShareBetweenStores : public Mutator {
  using IRMutator::visit;

  Stmt visit(const Block* block) override { return shared(block); }
  Stmt visit(const LetStmt* let) override {
    if (let->value.type() == Int(64) && let->value.as<Add>() != nullptr)
      offsets_[let->name] = substitute(offsets_, let->value);
    return shared(let);
  }

  template <class Node>
  Stmt shared(const Node* node) {
    std::vector<const Store*> stores;
    if (!only_stores(node, stores) || stores.size() < 2) return IRMutator::visit(node);
    if (stores[0]->name == stores[1]->name)
      return node;  // a register tile, which is long to bundle
    Expr all = bundle(node);
    for (const auto& [name, value] : offsets_) {
      if (expr_uses_var(all, name)) all = graph_substitute(name, value, all);
    }
    const std::vector<Expr>& parts = all.as<Call>()->args;
    for (std::size_t i = 0; i < stores.size(); ++i) {
      for (std::size_t later = i + 1; later < stores.size(); ++later) {
        if (stores[i]->name == stores[later]->name ||
            expr_uses_var(parts[3 * later], stores[i]->name))
          return node;
      }
    }
    return unbundle(common_subexpression_elimination(all), stores);
  }

  static bool only_stores(const Stmt& statement, std::vector<const Store*>& stores) {
    if (const auto* let = statement.as<LetStmt>()) return only_stores(let->body, stores);
    if (const auto* block = statement.as<Block>())
      return only_stores(block->first, stores) && only_stores(block->rest, stores);
    return stores.emplace_back(statement.as<Store>()) != nullptr;
  }

  /// The value, index and predicate of each store, with no names left in them.
  static Expr bundle(const Stmt& statement) {
    if (const auto* let = statement.as<LetStmt>())
      return graph_substitute(let->name, let->value, bundle(let->body));
    std::vector<Expr> parts;
    if (const auto* store = statement.as<Store>())
      parts = {store->value, store->index, store->predicate};
    if (const auto* block = statement.as<Block>()) {
      for (const Expr& half : {bundle(block->first), bundle(block->rest)})
        std::ranges::copy(half.as<Call>()->args, std::back_inserter(parts));
    }
    return Call::make(Int(32), Call::bundle, parts, Call::PureIntrinsic);
  }

  static Stmt unbundle(const Expr& all, const std::vector<const Store*>& stores) {
    if (const auto* let = all.as<Let>())
      return LetStmt::make(let->name, let->value, unbundle(let->body, stores));
    std::vector<Stmt> statements;
    for (const Expr* part = all.as<Call>()->args.data(); const Store* store : stores) {
      statements.push_back(make_store(*store, part[0], part[1], part[2], store->alignment));
      part += 3;
    }
    return Block::make(statements);
  }

  std::map<std::string, Expr> offsets_;  // hoisting names some uses of an index and not others
};

}  // namespace

Stmt share_terms(const Stmt& body) { return ShareBetweenStores().apply(body); }

}  // namespace lull::generators::lowering
