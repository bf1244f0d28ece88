#include "lower_cpu.h"

namespace lull::generators {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class AddPrefetches : public IRMutator {
 public:
  AddPrefetches(const ReadAhead& request, const std::map<std::string, Slot>& slots)
      : request_(request), slots_(slots) {}

 private:
  using IRMutator::visit;

  Expr visit(const Load* load) override {
    const Expr ahead = prefetch(load->name, load->type, load->index);
    return ahead.defined()
               ? Call::make(load->type, Call::return_second, {ahead, load}, Call::Intrinsic)
               : load;
  }

  Stmt visit(const Store* store) override {
    const Expr ahead = prefetch(store->name, store->value.type(), store->index);
    const Stmt mutated = IRMutator::visit(store);
    return ahead.defined() ? Block::make(Evaluate::make(ahead), mutated) : mutated;
  }

  /// A register tile loads each vector once for each of its rows.
  Stmt visit(const For* loop) override {
    const ScopedValue own(seen_, {});
    return IRMutator::visit(loop);
  }

  Expr prefetch(const std::string& buffer, Type type, const Expr& index) {
    const Ramp* lanes = index.as<Ramp>();
    if (lanes == nullptr || !slots_.contains(buffer) || slots_.at(buffer) != request_.slot)
      return {};

    if (!seen_.insert(index).second) return {};

    Expr distance = cast<int64_t>(request_.steps);
    if (request_.dimension > 0) {
      distance *= cast<int64_t>(
          Variable::make(Int(32), buffer + ".stride." + std::to_string(request_.dimension)));
    }
    const Expr start = Variable::make(Handle(), buffer);

    // Halide's own prefetch declares LLVM's. Its arguments here are: read, second level, data.
    constexpr int kLineBytes = 64;
    Expr all = 0;
    for (int line = 0; line < type.lanes() * type.bytes(); line += kLineBytes) {
      const Expr address =
          reinterpret<int64_t>(start) + (lanes->base + distance) * type.bytes() + line;
      const Expr one = Call::make(Int(32), "llvm.prefetch.p0",
                                  {reinterpret(Handle(), address), 0, 2, 1}, Call::Extern);
      all = Call::make(Int(32), Call::return_second, {one, all}, Call::Intrinsic);
    }
    return all;
  }

  ReadAhead request_;
  std::set<Expr, IRDeepCompare> seen_;  // in the innermost loop
  const std::map<std::string, Slot>& slots_;
};

class KeepInRegisters : public IRMutator {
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
    return Store::make(store->name,
                       Select::make(store->predicate, mutate(store->value), whole(store, type)),
                       store->index, store->param, const_true(type.lanes()), store->alignment);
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
    return Load::make(type, access->name, access->index, {}, access->param,
                      const_true(type.lanes()), access->alignment);
  }

  Scope<int> sizes_;
  Scope<Expr> lets_;
};

}  // namespace

Stmt with_register_arrays(const Stmt& body) { return KeepInRegisters().mutate(body); }

Stmt with_prefetches(const Stmt& body, const ReadAhead& request,
                     const std::map<std::string, Slot>& slots) {
  return AddPrefetches(request, slots).mutate(body);
}

}  // namespace lull::generators
