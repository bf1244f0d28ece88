#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class JoinAccesses : public Mutator {
 public:
  explicit JoinAccesses(const std::vector<Field>& fields) : fields_(fields) {}

 private:
  using IRMutator::visit;
  static constexpr int kBits = 8 * detail::kWideBytes;

  /// The index of each 128-bit word of the access, or none if it is no dense vector of an operand.
  [[nodiscard]] std::vector<Expr> words(const std::string& buffer, Type type,
                                        const Expr& index) const {
    const Ramp* lanes = index.as<Ramp>();
    std::vector<Expr> indices;
    if (lanes == nullptr || !is_const_one(lanes->stride) ||
        !std::ranges::contains(fields_, buffer, &Field::name))
      return indices;
    for (int word = 0; word < type.bits() * type.lanes() / kBits; ++word)
      indices.push_back(lanes->base / (kBits / type.bits()) + word);
    return indices;
  }

  Expr visit(const Load* load) override {
    std::vector<Expr> parts = words(load->name, load->type, load->index);
    if (parts.empty()) return load;
    for (Expr& part : parts) {
      part = reinterpret(load->type.with_lanes(kBits / load->type.bits()),
                         make_load(*load, UInt(kBits), part, const_true()));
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
      stores.push_back(
          make_store(*store, reinterpret(UInt(kBits), part), indices[word], const_true()));
    }
    return LetStmt::make(name, mutate(store->value), Block::make(stores));
  }

  const std::vector<Field>& fields_;
};

}  // namespace

Stmt use_wide_accesses(const Stmt& body, const std::vector<Field>& fields) {
  return JoinAccesses(fields).apply(body);
}

}  // namespace lull::generators::lowering
