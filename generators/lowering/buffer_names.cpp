#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class RenameBuffers : public Mutator {
 public:
  explicit RenameBuffers(const std::map<std::string, std::string>& names) : names_(names) {}

 private:
  using IRMutator::visit;

  /// Also for a buffer's properties, but not for the loops of the stage of the same name.
  [[nodiscard]] std::string renamed(const std::string& name) const {
    for (const auto& [from, to] : names_) {
      if (name == from) return to;
      for (const char* property : {".buffer", ".stride.", ".extent.", ".min."}) {
        if (name.starts_with(from + property)) return to + name.substr(from.size());
      }
    }
    return name;
  }

  Expr visit(const Variable* variable) override {
    const std::string name = renamed(variable->name);
    return name == variable->name ? variable : Variable::make(variable->type, name);
  }
  Stmt visit(const LetStmt* let) override {
    return LetStmt::make(renamed(let->name), mutate(let->value), mutate(let->body));
  }
  Expr visit(const Load* load) override {
    return make_load({renamed(load->name), load->param}, load->type, mutate(load->index),
                     mutate(load->predicate), load->alignment);
  }
  Stmt visit(const Store* store) override {
    return make_store({renamed(store->name), store->param}, mutate(store->value),
                      mutate(store->index), mutate(store->predicate), store->alignment);
  }

  const std::map<std::string, std::string>& names_;
};

}  // namespace

Stmt rename_buffers(const Stmt& body, const std::map<std::string, std::string>& names) {
  return RenameBuffers(names).apply(body);
}

}  // namespace lull::generators::lowering
