#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class MaskWholeVectors : public Mutator {
  using IRMutator::visit;

  // OpenCL cannot take a lane from a vector of booleans.
  static Expr first_lane(const Expr& mask) {
    const Type number = Int(32, mask.type().lanes());
    return Shuffle::make_extract_element(Select::make(mask, make_one(number), make_zero(number)),
                                         0) != 0;
  }

  Expr visit(const Load* load) override {
    if (is_const_one(load->predicate)) return IRMutator::visit(load);
    const Expr whole =
        make_load(*load, load->type, load->index, const_true(load->type.lanes()), load->alignment);
    return if_else(first_lane(load->predicate), whole, make_zero(load->type));
  }

  Stmt visit(const Store* store) override {
    if (is_const_one(store->predicate)) return IRMutator::visit(store);
    return IfThenElse::make(first_lane(store->predicate),
                            make_store(*store, mutate(store->value), store->index,
                                       const_true(store->value.type().lanes()), store->alignment));
  }
};

}  // namespace

Stmt mask_whole_vectors(const Stmt& body) { return MaskWholeVectors().apply(body); }

}  // namespace lull::generators::lowering
