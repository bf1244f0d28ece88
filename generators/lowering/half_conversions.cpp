#include "lowering/passes.h"
#include "math/half.h"

namespace lull::generators::lowering {
namespace {

class ConvertHalves : public Mutator {
  using IRMutator::visit;

  Expr visit(const Cast* original) override {
    Expr conversion = IRMutator::visit(original);
    const Expr& value = conversion.as<Cast>()->value;
    const Type half = Float(16, value.type().lanes());
    if (value.type() != half && conversion.type() != half) return conversion;
    const std::string name = unique_name('t');
    const Expr named = Variable::make(value.type(), name);
    return Let::make(name, value,
                     value.type() == half
                         ? f32_from_f16_bits(reinterpret(half.with_code(Type::UInt), named))
                         : reinterpret(half, f16_bits_from_f32(named)));
  }
};

}  // namespace

Stmt convert_halves_in_arithmetic(const Stmt& body) { return ConvertHalves().apply(body); }

}  // namespace lull::generators::lowering
