#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

class PickInstructions : public Mutator {
 public:
  PickInstructions(const Target& target, Precision precision)
      : target_(target), precision_(precision) {}

 private:
  using IRMutator::visit;

  Expr visit(const Call* original) override {
    Expr mutated = IRMutator::visit(original);
    const Call* call = mutated.as<Call>();
    if (call->name == kFma) return fused(call);
    if (call->name == kFmaOfPairs) return fused_pairs(call);
    if (call->name == kOrExp2) return exponential(call);
    // Halide's OpenCL back end trips over strict comparisons of vectors. Nothing simplifies after
    // this.
    if (call->is_strict_float_intrinsic() && call->type.is_bool() &&
        target_.has_feature(Target::OpenCL))
      return unstrictify_float(call);
    if (call->is_intrinsic(Call::strict_div) && call->type.bits() == 32 &&
        target_.has_feature(Target::CUDA))
      return divided(call);
    return mutated;
  }

  /// Halide compiles PTX with approximate division. A 16-bit result can afford an even rougher one.
  [[nodiscard]] Expr divided(const Call* call) const {
    if (precision_ == Precision::full)
      return Call::make(call->type, "llvm.nvvm.div.rn.f", call->args, Call::PureExtern);
    const Expr reciprocal =
        Call::make(call->type, "llvm.nvvm.rcp.approx.ftz.f", {call->args[1]}, Call::PureExtern);
    return Call::make(call->type, Call::strict_mul, {call->args[0], reciprocal},
                      Call::PureIntrinsic);
  }

  [[nodiscard]] Expr exponential(const Call* call) const {
    if (precision_ != Precision::rough || !target_.has_feature(Target::CUDA)) return call->args[0];
    const Expr& power = call->args[1];
    if (is_const_zero(power)) return make_one(call->type);
    return Call::make(call->type, "llvm.nvvm.ex2.approx.ftz.f", {power}, Call::PureExtern);
  }

  [[nodiscard]] Expr fused(const Call* call) const {
    if (target_.has_feature(Target::OpenCL))
      return Call::make(call->type, "fma", call->args, Call::PureExtern);
    if (target_.arch == Target::X86 && !target_.has_feature(Target::FMA) &&
        !target_.has_gpu_feature()) {
      // The product of two floats is exact in a double.
      const auto wide = [&](int i) { return cast(call->type.with_bits(64), call->args[i]); };
      return cast(call->type, wide(0) * wide(1) + wide(2));
    }
    // Halide splits this call into lanes and LLVM joins them again; the tests read the assembly.
    return Call::make(call->type, "llvm.fma.f32", call->args, Call::PureExtern);
  }

  /// In the form that Halide matches to vdpbf16ps.
  static Expr fused_pairs(const Call* call) {
    const int lanes = call->type.lanes();
    const auto halves = [&](int i) {
      return Cast::make(Float(32, 2 * lanes),
                        Reinterpret::make(BFloat(16, 2 * lanes), call->args[i]));
    };
    return call->args[2] + VectorReduce::make(VectorReduce::Add, halves(0) * halves(1), lanes);
  }

  Target target_;
  Precision precision_;
};

}  // namespace

Stmt pick_instructions(const Stmt& body, const Target& target, Precision precision) {
  return PickInstructions(target, precision).apply(body);
}

}  // namespace lull::generators::lowering
