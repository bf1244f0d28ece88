#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class DropTransfers : public Mutator {
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    const bool transfers =
        call->name == "halide_copy_to_device" || call->name == Call::buffer_set_device_dirty;
    return transfers ? make_zero(call->type) : IRMutator::visit(call);
  }
};

}  // namespace

Stmt drop_transfers(const Stmt& body) { return DropTransfers().apply(body); }

}  // namespace lull::generators::lowering
