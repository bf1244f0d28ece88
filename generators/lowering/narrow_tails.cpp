#include <ranges>

#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

/// Keeps `lanes` lanes of every vector, from `first` on.
class Slice : public Mutator {
 public:
  Slice(Expr first, int lanes) : first_(std::move(first)), lanes_(lanes) {}

 private:
  using IRMutator::visit;

  [[nodiscard]] Type sliced(Type type) const {
    return type.is_vector() ? type.with_lanes(lanes_) : type;
  }

  Expr visit(const Ramp* ramp) override {
    return Ramp::make(ramp->base + cast(ramp->base.type(), first_) * ramp->stride, ramp->stride,
                      lanes_);
  }
  Expr visit(const Broadcast* copies) override { return Broadcast::make(copies->value, lanes_); }
  Expr visit(const Variable* name) override {
    return name->type.is_vector() ? Variable::make(sliced(name->type), name->name) : name;
  }
  Expr visit(const Cast* op) override { return Cast::make(sliced(op->type), mutate(op->value)); }
  Expr visit(const Reinterpret* op) override {
    return Reinterpret::make(sliced(op->type), mutate(op->value));
  }
  Expr visit(const Call* call) override {
    return Call::make(sliced(call->type), call->name, mutate(call->args), call->call_type);
  }
  Expr visit(const Load* load) override {
    return make_load(*load, sliced(load->type), mutate(load->index), mutate(load->predicate));
  }
  Stmt visit(const Store* store) override {
    return make_store(*store, mutate(store->value), mutate(store->index), mutate(store->predicate));
  }

  Expr first_;
  int lanes_;
};

/// Finds the mask of a statement whose lanes are independent, and that defines all its vectors.
class FindMask : public IRVisitor {
 public:
  explicit FindMask(const Scope<>& registers) : registers_(registers) {}

  /// Undefined if the statement is no such tail.
  [[nodiscard]] Expr mask() const { return is_tail_ ? mask_ : Expr(); }

 private:
  using IRVisitor::visit;

  void visit(const Store* store) override {
    IRVisitor::visit(store);
    Expr mask = store->predicate;
    for (const LetStmt* let : lets_ | std::views::reverse)
      mask = graph_substitute(let->name, let->value, mask);
    // Indexing a register array in a loop would put it in memory.
    is_tail_ = is_tail_ && !is_const_one(mask) && !registers_.contains(store->name);
    mask_ = mask;
  }
  void visit(const LetStmt* let) override {
    const ScopedBinding<> defined(names_, let->name);
    lets_.push_back(let);
    IRVisitor::visit(let);
    lets_.pop_back();
  }
  void visit(const Let* let) override {
    const ScopedBinding<> defined(names_, let->name);
    IRVisitor::visit(let);
  }
  void visit(const Variable* name) override {
    is_tail_ = is_tail_ && (name->type.is_scalar() || names_.contains(name->name));
  }
  void visit(const Load* load) override {
    IRVisitor::visit(load);
    is_tail_ = is_tail_ && !registers_.contains(load->name);
  }
  void visit(const Shuffle* /*op*/) override { is_tail_ = false; }
  void visit(const For* loop) override {
    IRVisitor::visit(loop);
    is_tail_ = is_tail_ && mask_.defined() && !expr_uses_var(mask_, loop->name);
  }

  const Scope<>& registers_;
  Scope<> names_;
  std::vector<const LetStmt*> lets_;
  Expr mask_;
  bool is_tail_ = true;
};

class NarrowTails : public Mutator {
 public:
  explicit NarrowTails(int lanes) : lanes_(lanes) {}

 private:
  using IRMutator::visit;

  Stmt visit(const Allocate* array) override {
    const ScopedBinding<> held(array->memory_type == MemoryType::Register, registers_, array->name);
    return IRMutator::visit(array);
  }
  Stmt visit(const Store* store) override { return narrowed(store); }
  /// Around a loop over rows, so that it stays tight.
  Stmt visit(const For* loop) override {
    const Stmt result = narrowed(loop);
    return result.same_as(loop) ? IRMutator::visit(loop) : result;
  }
  Stmt visit(const LetStmt* let) override {
    return let->value.type().is_vector() ? narrowed(let) : IRMutator::visit(let);
  }

  Stmt narrowed(const Stmt& statement) {
    FindMask finder(registers_);
    statement.accept(&finder);
    const Expr mask = finder.mask();
    const LE* bound = mask.as<LE>();
    if (bound == nullptr || mask.type().lanes() <= lanes_) return statement;
    const Cast* shortened = bound->a.as<Cast>();  // as it is for a store of 16 bits
    const Ramp* index = (shortened != nullptr ? shortened->value : bound->a).as<Ramp>();
    const Broadcast* end = bound->b.as<Broadcast>();
    if (index == nullptr || end == nullptr || !is_const_one(index->stride)) return statement;

    const std::string name = unique_name("vector");
    const Expr count = min(cast<int>(end->value) - index->base + 1, index->lanes);
    return make_loop(name, (count + lanes_ - 1) / lanes_,
                     Slice(Variable::make(Int(32), name) * lanes_, lanes_).apply(statement));
  }

  int lanes_;
  Scope<> registers_;
};

}  // namespace

Stmt narrow_tails(const Stmt& body, int lanes) { return NarrowTails(lanes).apply(body); }

}  // namespace lull::generators::lowering
