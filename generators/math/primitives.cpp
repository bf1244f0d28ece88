#include "math/primitives.h"

namespace lull::generators {

using Halide::Float;
using Halide::Internal::Call;

Expr fma(const Expr& a, const Expr& b, const Expr& c) {
  return Call::make(Float(32), kFma, {a, b, c}, Call::PureExtern);
}

Expr fma_of_pairs(const Expr& a, const Expr& b, const Expr& sum) {
  return Call::make(Float(32), kFmaOfPairs, {a, b, sum}, Call::PureExtern);
}

Expr or_hardware_exp2(const Expr& precise, const Expr& power) {
  return Call::make(Float(32), kOrExp2, {precise, power}, Call::PureExtern);
}

Expr if_else(const Expr& condition, const Expr& value, const Expr& otherwise) {
  return Call::make(value.type(), Call::if_then_else, {condition, value, otherwise},
                    Call::PureIntrinsic);
}

Expr also_store(const Expr& element, const Expr& value, const Expr& result, const Expr& condition) {
  return Call::make(result.type(), kAlsoStore, {element, value, result, condition},
                    Call::PureExtern);
}

}  // namespace lull::generators
