#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class AddPrefetches : public Mutator {
 public:
  AddPrefetches(std::string buffer, int dimension, Expr steps)
      : buffer_(std::move(buffer)), dimension_(dimension), steps_(std::move(steps)) {}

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
    if (lanes == nullptr || buffer != buffer_ || !seen_.insert(index).second) return {};

    Expr distance = cast<int64_t>(steps_);
    if (dimension_ > 0) {
      distance *=
          cast<int64_t>(Variable::make(Int(32), buffer + ".stride." + std::to_string(dimension_)));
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

  std::string buffer_;
  int dimension_;
  Expr steps_;
  std::set<Expr, IRDeepCompare> seen_;  // in the innermost loop
};

}  // namespace

Stmt add_prefetches(const Stmt& body, const std::string& buffer, int dimension, const Expr& steps) {
  return AddPrefetches(buffer, dimension, steps).apply(body);
}

}  // namespace lull::generators::lowering
