#include "math/primitives.h"

#include <bit>
#include <functional>
#include <ranges>

#include "math/half.h"

namespace lull::generators {
namespace {

using namespace Halide;
using namespace Halide::Internal;

constexpr const char* kFma = "lull_fma";
constexpr const char* kFmaOfPairs = "lull_fma_of_pairs";
constexpr const char* kOrExp2 = "lull_or_exp2";
constexpr const char* kAlsoStore = "lull_also_store";

class MaskLoads : public IRMutator {
 public:
  explicit MaskLoads(Expr mask) : mask_(std::move(mask)) {}

 private:
  using IRMutator::visit;

  Expr visit(const Load* load) override {
    if (load->type.lanes() != mask_.type().lanes()) return load;
    return Load::make(load->type, load->name, load->index, load->image, load->param,
                      is_const_one(load->predicate) ? mask_ : load->predicate && mask_,
                      load->alignment);
  }

  Expr mask_;
};

class PickInstructions : public IRMutator {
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
    if (call->is_intrinsic(Call::if_then_else) && call->args.size() == 3) {
      const Expr& condition = call->args[0];
      if (const Broadcast* uniform = condition.as<Broadcast>())
        return if_else(uniform->value, call->args[1], call->args[2]);
      if (condition.type().is_vector()) {  // Halide would branch on each lane
        return select(condition, MaskLoads(condition).mutate(call->args[1]),
                      MaskLoads(!condition).mutate(call->args[2]));
      }
    }
    return mutated;
  }

  Expr visit(const Cast* original) override {
    Expr conversion = IRMutator::visit(original);
    const Expr& value = conversion.as<Cast>()->value;
    if (target_.has_gpu_feature() || target_.features_any_of({Target::F16C, Target::ARMFp16}))
      return conversion;
    const Type half = Float(16, value.type().lanes());
    if (value.type() != half && conversion.type() != half) return conversion;
    const std::string name = unique_name('t');
    const Expr named = Variable::make(value.type(), name);
    return Let::make(name, value,
                     value.type() == half
                         ? f32_from_f16_bits(reinterpret(half.with_code(Type::UInt), named))
                         : reinterpret(half, f16_bits_from_f32(named)));
  }

  /// AVX-512 zeroes lanes for free, but LLVM sees it only where the zero is the second choice.
  Expr visit(const Select* original) override {
    Expr mutated = IRMutator::visit(original);
    const Select* choice = mutated.as<Select>();
    if (target_.has_gpu_feature() || !is_const_zero(choice->true_value)) return mutated;
    return Select::make(Not::make(choice->condition), choice->false_value, choice->true_value);
  }

  /// Transposes a square in log₂(n) rounds of two-input shuffles. Left to itself, LLVM takes 169
  /// shuffles for 16×16, where this takes 64.
  Expr visit(const Shuffle* original) override {
    Expr mutated = IRMutator::visit(original);
    const Shuffle* shuffle = mutated.as<Shuffle>();
    std::vector<Expr> rows = shuffle->vectors;
    const int size = rows[0].type().lanes();
    if (target_.has_gpu_feature() || !shuffle->is_interleave() || std::ssize(rows) != size ||
        !std::has_single_bit(rows.size()))
      return mutated;

    std::vector<std::pair<std::string, Expr>> lets;
    for (int block = 1; block < size; block *= 2) {
      for (Expr& row : rows) {
        lets.emplace_back(unique_name('t'), row);
        row = Variable::make(row.type(), lets.back().first);
      }
      const std::vector<Expr> before = rows;
      for (int i = 0; i < size; ++i) {
        std::vector<int> picks(size);
        for (int j = 0; j < size; ++j)
          picks[j] = ((j & block) != 0 ? size : 0) + (j & ~block) + (i & block);
        rows[i] = Shuffle::make({before[i & ~block], before[i | block]}, picks);
      }
    }
    Expr result = Shuffle::make_concat(rows);
    for (const auto& [name, value] : lets | std::views::reverse)
      result = Let::make(name, value, result);
    return result;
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

/// Moves each also_store out of its expression, to a Store just before the enclosing statement.
class HoistStores : public IRMutator {
  using IRMutator::visit;
  using Wrapper = std::function<Stmt(const Stmt&)>;

  Expr visit(const Call* original) override {
    Expr mutated = IRMutator::visit(original);
    const Call* call = mutated.as<Call>();
    if (call->name != kAlsoStore) return mutated;

    // The load went through vectorisation, so it carries the right index and tail predicate.
    const Load* element = call->args[0].as<Load>();
    if (element == nullptr) throw std::logic_error("also_store lost track of its element");
    const Broadcast* uniform = call->args[3].as<Broadcast>();
    const Stmt store =
        IfThenElse::make(uniform != nullptr ? uniform->value : call->args[3],
                         Store::make(element->name, call->args[1], element->index, element->param,
                                     element->predicate, element->alignment));
    pending_.emplace_back([store](const Stmt& rest) { return Block::make(store, rest); });
    return call->args[2];
  }

  Expr visit(const Let* let) override {
    const Expr value = mutate(let->value);
    const auto position = std::ssize(pending_);
    Expr body = mutate(let->body);
    if (std::ssize(pending_) == position) return Let::make(let->name, value, body);
    // A store came out of the body, so the name has to be in scope out there too.
    pending_.insert(pending_.begin() + position, [name = let->name, value](const Stmt& rest) {
      return LetStmt::make(name, value, rest);
    });
    return body;
  }

  Stmt visit(const Store* store) override {
    const Stmt mutated = IRMutator::visit(store);
    return wrap(std::exchange(pending_, {}), mutated);
  }

  Stmt visit(const LetStmt* let) override {
    const Expr value = mutate(let->value);
    const std::vector<Wrapper> before = std::exchange(pending_, {});
    return wrap(before, LetStmt::make(let->name, value, mutate(let->body)));
  }

  static Stmt wrap(const std::vector<Wrapper>& wrappers, Stmt statement) {
    for (const Wrapper& wrapper : wrappers | std::views::reverse) statement = wrapper(statement);
    return statement;
  }

  std::vector<Wrapper> pending_;
};

}  // namespace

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

Stmt lower_primitives(const Stmt& body, const Target& target, Precision precision) {
  return PickInstructions(target, precision).mutate(HoistStores().mutate(body));
}

}  // namespace lull::generators
