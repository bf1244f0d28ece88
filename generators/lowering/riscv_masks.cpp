#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

constexpr const char* kOnes = "opaque_ones";
constexpr const char* kZeros = "opaque_zeros";

Expr opaque(int bits) {
  return reinterpret<int32_t>(Call::make(Float(32), "llvm.arithmetic.fence.f32",
                                         {reinterpret<float>(Expr(bits))}, Call::PureExtern));
}

class RewriteMasks : public Mutator {
  using IRMutator::visit;

  // Halide would call llvm.vp.not, which does not exist.
  Expr visit(const Not* negation) override {
    const Expr value = mutate(negation->a);
    return value.type().is_scalar() ? !value : value ^ const_true(value.type().lanes());
  }

  /// LLVM folds a select into the instruction that computes its first choice, even if the second is
  /// computed only later (https://github.com/llvm/llvm-project/pull/181664), and then fails an
  /// assertion. So selects become bit operations, with masks that LLVM cannot see into.
  Expr visit(const Select* original) override {
    Expr mutated = IRMutator::visit(original);
    const Select* choice = mutated.as<Select>();
    if (choice->type.is_scalar() || choice->type.is_bool()) return mutated;

    const Type bits = choice->type.with_code(Type::Int);
    // Halide's own code for a select of vectors by a scalar does not pass LLVM's verifier.
    const Broadcast* uniform = choice->condition.as<Broadcast>();
    const Expr condition = uniform != nullptr ? uniform->value : choice->condition;
    const Type chosen = bits.with_lanes(condition.type().lanes());
    const auto all_bits = [&](const char* name) {
      return cast(chosen, cast(bits.element_of(), Variable::make(Int(32), name)));
    };
    const Expr mask = cast(bits, Select::make(condition, all_bits(kOnes), all_bits(kZeros)));
    const std::string name = unique_name('t');
    const Expr otherwise = Variable::make(bits, name);
    const Expr difference = reinterpret(bits, choice->true_value) ^ otherwise;
    return Let::make(name, reinterpret(bits, choice->false_value),
                     reinterpret(choice->type, otherwise ^ (difference & mask)));
  }
};

}  // namespace

Stmt rewrite_riscv_masks(const Stmt& body) {
  return LetStmt::make(kOnes, opaque(-1),
                       LetStmt::make(kZeros, opaque(0), RewriteMasks().apply(body)));
}

}  // namespace lull::generators::lowering
