#include "lower_gpu.h"

namespace lull::generators {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class DropTransfers : public IRMutator {
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    const bool transfers =
        call->name == "halide_copy_to_device" || call->name == Call::buffer_set_device_dirty;
    return transfers ? make_zero(call->type) : IRMutator::visit(call);
  }
};

class MaskWholeVectors : public IRMutator {
  using IRMutator::visit;

  // OpenCL cannot take a lane from a vector of booleans.
  static Expr first_lane(const Expr& mask) {
    const Type number = Int(32, mask.type().lanes());
    return Shuffle::make_extract_element(Select::make(mask, make_one(number), make_zero(number)),
                                         0) != 0;
  }

  Expr visit(const Load* load) override {
    if (is_const_one(load->predicate)) return IRMutator::visit(load);
    const Expr whole = Load::make(load->type, load->name, load->index, load->image, load->param,
                                  const_true(load->type.lanes()), load->alignment);
    return if_else(first_lane(load->predicate), whole, make_zero(load->type));
  }

  Stmt visit(const Store* store) override {
    if (is_const_one(store->predicate)) return IRMutator::visit(store);
    return IfThenElse::make(
        first_lane(store->predicate),
        Store::make(store->name, mutate(store->value), store->index, store->param,
                    const_true(store->value.type().lanes()), store->alignment));
  }
};

class WidenAccesses : public IRMutator {
 public:
  explicit WidenAccesses(const std::map<std::string, Slot>& slots) : slots_(slots) {}

 private:
  using IRMutator::visit;
  static constexpr int kBits = 8 * detail::kWideBytes;

  /// The index of each 128-bit word of the access, or none if it is no dense vector of an operand.
  [[nodiscard]] std::vector<Expr> words(const std::string& buffer, Type type,
                                        const Expr& index) const {
    const Ramp* lanes = index.as<Ramp>();
    std::vector<Expr> indices;
    if (lanes == nullptr || !is_const_one(lanes->stride) || !slots_.contains(buffer))
      return indices;
    for (int word = 0; word < type.bits() * type.lanes() / kBits; ++word)
      indices.push_back(lanes->base / (kBits / type.bits()) + word);
    return indices;
  }

  Expr visit(const Load* load) override {
    std::vector<Expr> parts = words(load->name, load->type, load->index);
    if (parts.empty()) return load;
    for (Expr& part : parts) {
      part = reinterpret(
          load->type.with_lanes(kBits / load->type.bits()),
          Load::make(UInt(kBits), load->name, part, load->image, load->param, const_true(), {}));
    }
    return Shuffle::make_concat(parts);
  }

  Stmt visit(const Store* store) override {
    const Type type = store->value.type();
    const std::vector<Expr> indices = words(store->name, type, store->index);
    if (indices.empty()) return IRMutator::visit(store);
    const std::string name = unique_name('t');
    const int lanes = kBits / type.bits();
    std::vector<Stmt> stores;
    for (int word = 0; word < std::ssize(indices); ++word) {
      const Expr part = Shuffle::make_slice(Variable::make(type, name), word * lanes, 1, lanes);
      stores.push_back(Store::make(store->name, reinterpret(UInt(kBits), part), indices[word],
                                   store->param, const_true(), {}));
    }
    return LetStmt::make(name, mutate(store->value), Block::make(stores));
  }

  const std::map<std::string, Slot>& slots_;
};

}  // namespace

Stmt without_transfers(const Stmt& body) { return DropTransfers().mutate(body); }

Stmt with_whole_vector_masks(const Stmt& body) { return MaskWholeVectors().mutate(body); }

Stmt with_wide_accesses(const Stmt& body, const std::map<std::string, Slot>& slots) {
  return WidenAccesses(slots).mutate(body);
}

}  // namespace lull::generators
