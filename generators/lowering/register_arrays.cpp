#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class KeepInRegisters : public Mutator {
  using IRMutator::visit;

  /// Halide reuses stack slots of one type. Sharing a slot with an array that is indexed in a loop
  /// would force a register tile into memory, so tiles get a type of their own.
  Stmt visit(const Allocate* tile) override {
    if (tile->memory_type != MemoryType::Register) return IRMutator::visit(tile);
    const ScopedBinding<int> size(sizes_, tile->name, tile->constant_allocation_size());
    return Allocate::make(tile->name, tile->type.with_code(Type::Int), tile->memory_type,
                          tile->extents, tile->condition, mutate(tile->body));
  }

  // A masked access needs memory too. One that lies wholly within the array becomes a blend.
  Expr visit(const Load* load) override {
    return is_whole(load->name, load->index) ? whole(load, load->type) : IRMutator::visit(load);
  }

  Stmt visit(const Store* store) override {
    if (is_const_one(store->predicate) || !is_whole(store->name, store->index))
      return IRMutator::visit(store);
    const Type type = store->value.type();
    return make_store(*store,
                      Select::make(store->predicate, mutate(store->value), whole(store, type)),
                      store->index, const_true(type.lanes()), store->alignment);
  }

  Stmt visit(const LetStmt* let) override {
    const ScopedBinding<Expr> value(lets_, let->name, let->value);
    return IRMutator::visit(let);
  }

  /// Halide gathers an array's even and odd elements by two loads, one apart, only to mesh them
  /// again.
  Expr visit(const Shuffle* shuffle) override {
    const auto load_of = [&](int i) -> const Load* {
      const Shuffle* slice = shuffle->vectors[i].as<Shuffle>();
      const bool takes_evens = slice != nullptr && slice->is_slice() && slice->slice_begin() == 0 &&
                               slice->slice_stride() == 2;
      const Variable* name = takes_evens ? slice->vectors[0].as<Variable>() : nullptr;
      return name != nullptr && lets_.contains(name->name) ? lets_.get(name->name).as<Load>()
                                                           : nullptr;
    };
    if (shuffle->vectors.size() != 2 || !shuffle->is_interleave()) return IRMutator::visit(shuffle);
    const Load *even = load_of(0), *odd = load_of(1);
    const bool are_neighbours = even != nullptr && odd != nullptr && even->name == odd->name &&
                                even->type == shuffle->type && is_whole(even->name, even->index) &&
                                is_const_one(simplify(odd->index - even->index));
    return are_neighbours ? even : IRMutator::visit(shuffle);
  }

  [[nodiscard]] bool is_whole(const std::string& name, const Expr& index) const {
    const Ramp* lanes = index.as<Ramp>();
    if (!sizes_.contains(name) || lanes == nullptr || !is_const_one(lanes->stride)) return false;
    const auto first = as_const_int(lanes->base);
    return first && *first >= 0 && *first + lanes->lanes <= sizes_.get(name);
  }

  template <class Access>
  static Expr whole(const Access* access, Type type) {
    return make_load(*access, type, access->index, const_true(type.lanes()), access->alignment);
  }

  Scope<int> sizes_;
  Scope<Expr> lets_;
};

}  // namespace

Stmt keep_in_registers(const Stmt& body) { return KeepInRegisters().apply(body); }

}  // namespace lull::generators::lowering
