#include "lower.h"

#include <cstddef>

#include "lower_cpu.h"
#include "lower_gpu.h"

namespace lull::generators {
namespace {

using namespace Halide;
using namespace Halide::Internal;
using detail::Arguments;

static_assert(offsetof(detail::Buffer, host) == offsetof(halide_buffer_t, host));
static_assert(offsetof(detail::Buffer, dimensions) == offsetof(halide_buffer_t, dim));
static_assert(offsetof(detail::Buffer, dimension_storage) == sizeof(halide_buffer_t));
static_assert(sizeof(detail::Buffer::Dimension) == sizeof(halide_dimension_t));

// Halide hands this name to the runtime's hooks, which find the caller's context through it.
constexpr const char* kArguments = "__user_context";

Expr field(Type type, std::size_t offset) {
  return Load::make(type, kArguments, static_cast<int>(offset / type.bytes()), {}, {}, const_true(),
                    {});
}

std::size_t offset_of(Slot slot) {
  return offsetof(Arguments, buffers) + static_cast<std::size_t>(slot) * sizeof(detail::Buffer);
}

/// Halide computes addresses in 64 bits from 32-bit strides. This feeds it 64-bit ones.
class WidenStrides : public IRMutator {
 public:
  explicit WidenStrides(const std::map<std::string, Slot>& slots) {
    for (const auto& [name, slot] : slots) {
      for (int i = 1; i < detail::Buffer::kMaxRank; ++i) {
        strides_.push(name + ".stride." + std::to_string(i),
                      offset_of(slot) + offsetof(detail::Buffer, strides) + i * sizeof(int64_t));
      }
    }
  }

  Stmt widen(const Stmt& body) {
    Stmt result = mutate(body);
    for (const std::string& name : used_) {
      result = LetStmt::make(name + ".wide", field(Int(64), strides_.get(name)), result);
    }
    return result;
  }

 private:
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    const bool widens = call->name.starts_with("widen") && expr_uses_vars(call, strides_);
    return widens ? mutate(lower_intrinsic(call)) : IRMutator::visit(call);
  }

  Expr visit(const Cast* cast) override {
    const Variable* stride = cast->value.as<Variable>();
    if (stride == nullptr || cast->type != Int(64) || !strides_.contains(stride->name)) {
      return IRMutator::visit(cast);
    }
    used_.insert(stride->name);
    return Variable::make(Int(64), stride->name + ".wide");
  }

  Expr visit(const Variable* variable) override {
    if (strides_.contains(variable->name)) {
      throw std::logic_error(variable->name + " is used as a 32-bit number");
    }
    return variable;
  }

  Scope<std::size_t> strides_;
  std::set<std::string> used_;
};

/// Halide computes each value of a Tuple from scratch. This lets a run of stores to different
/// buffers share what they have in common, such as an activation.
class ShareBetweenStores : public IRMutator {
  using IRMutator::visit;

  Stmt visit(const Block* block) override { return shared(block); }
  Stmt visit(const LetStmt* let) override {
    if (let->value.type() == Int(64) && let->value.as<Add>() != nullptr)
      offsets_[let->name] = substitute(offsets_, let->value);
    return shared(let);
  }

  template <class Node>
  Stmt shared(const Node* node) {
    std::vector<const Store*> stores;
    if (!only_stores(node, stores) || stores.size() < 2) return IRMutator::visit(node);
    if (stores[0]->name == stores[1]->name)
      return node;  // a register tile, which is long to bundle
    Expr all = bundle(node);
    for (const auto& [name, value] : offsets_) {
      if (expr_uses_var(all, name)) all = graph_substitute(name, value, all);
    }
    const std::vector<Expr>& parts = all.as<Call>()->args;
    for (std::size_t i = 0; i < stores.size(); ++i) {
      for (std::size_t later = i + 1; later < stores.size(); ++later) {
        if (stores[i]->name == stores[later]->name ||
            expr_uses_var(parts[3 * later], stores[i]->name))
          return node;
      }
    }
    return unbundle(common_subexpression_elimination(all), stores);
  }

  static bool only_stores(const Stmt& statement, std::vector<const Store*>& stores) {
    if (const auto* let = statement.as<LetStmt>()) return only_stores(let->body, stores);
    if (const auto* block = statement.as<Block>())
      return only_stores(block->first, stores) && only_stores(block->rest, stores);
    return stores.emplace_back(statement.as<Store>()) != nullptr;
  }

  /// The value, index and predicate of each store, with no names left in them.
  static Expr bundle(const Stmt& statement) {
    if (const auto* let = statement.as<LetStmt>())
      return graph_substitute(let->name, let->value, bundle(let->body));
    std::vector<Expr> parts;
    if (const auto* store = statement.as<Store>())
      parts = {store->value, store->index, store->predicate};
    if (const auto* block = statement.as<Block>()) {
      for (const Expr& half : {bundle(block->first), bundle(block->rest)})
        std::ranges::copy(half.as<Call>()->args, std::back_inserter(parts));
    }
    return Call::make(Int(32), Call::bundle, parts, Call::PureIntrinsic);
  }

  static Stmt unbundle(const Expr& all, const std::vector<const Store*>& stores) {
    if (const auto* let = all.as<Let>())
      return LetStmt::make(let->name, let->value, unbundle(let->body, stores));
    std::vector<Stmt> statements;
    for (const Expr* part = all.as<Call>()->args.data(); const Store* store : stores) {
      statements.push_back(
          Store::make(store->name, part[0], part[1], store->param, part[2], store->alignment));
      part += 3;
    }
    return Block::make(statements);
  }

  std::map<std::string, Expr> offsets_;  // hoisting names some uses of an index and not others
};

/// Runs after Halide's own lowering steps.
class Finish : public IRMutator {
 public:
  Finish(Output output, DType dtype, std::map<std::string, Slot> slots, const Target& target)
      : output_(std::move(output)), dtype_(dtype), slots_(std::move(slots)), target_(target) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt& body) override {
    // The runtime has validated the call. Unlike no_asserts, this keeps the checks on allocations.
    Stmt result =
        lower_primitives(ShareBetweenStores().mutate(strip_asserts(body)), target_, precision());
    if (output_.tail_lanes > 0) result = with_narrow_tails(result, output_.tail_lanes);
    if (output_.is_wide) result = with_whole_vector_masks(result);
    result = target_.has_gpu_feature() ? without_transfers(result) : with_register_arrays(result);
    if (output_.is_wide && target_.has_feature(Target::CUDA))
      result = with_wide_accesses(result, slots_);
    for (const ReadAhead& request : output_.read_ahead)
      result = with_prefetches(result, request, slots_);
    if (target_.arch == Target::RISCV) result = with_riscv_masks(result);
    return WidenStrides(slots_).widen(result);
  }

 private:
  [[nodiscard]] Precision precision() const {
    if (dtype_ == DType::f32) return Precision::full;
    return output_.feeds_sums ? Precision::rough_division : Precision::rough;
  }

  Output output_;
  DType dtype_;
  std::map<std::string, Slot> slots_;
  Target target_;
};

/// Defines every name that the pipeline could take as an argument, from the one pointer.
Stmt unpack_arguments(Stmt body, const std::map<std::string, Slot>& slots) {
  const Expr address = reinterpret<uint64_t>(Variable::make(Handle(), kArguments));
  for (const auto& [name, slot] : slots) {
    const Expr buffer = reinterpret<halide_buffer_t*>(address + Expr(uint64_t{offset_of(slot)}));
    body = LetStmt::make(name + ".buffer", buffer, body);
  }
  const auto unpack = [&](Type type, std::size_t offset, int count, const auto& name_of) {
    for (int i = 0; i < count; ++i)
      body = LetStmt::make(name_of(i), field(type, offset + i * type.bytes()), body);
  };
  unpack(Int(32), offsetof(Arguments, integers), static_cast<int>(Integer::count),
         [](int i) { return argument_name(Integer(i)); });
  unpack(Float(32), offsetof(Arguments, reals), static_cast<int>(Real::count),
         [](int i) { return argument_name(Real(i)); });
  unpack(Float(32), offsetof(Arguments, constants), detail::kMaxParameters, constant_name);
  unpack(UInt(64), offsetof(Arguments, keys), detail::kMaxParameters, key_name);
  unpack(Int(64), offsetof(Arguments, positions), std::tuple_size_v<decltype(Arguments::positions)>,
         position_name);
  return body;
}

}  // namespace

Module lower(const Output& output, DType dtype, const std::string& symbol, const Target& machine) {
  Target target = machine;
  if (target.arch == Target::X86) target.vector_bits = 0;  // there it only picks the schedules
  target.set_features({Target::StrictFloat, Target::NoRuntime, Target::NoBoundsQuery,
                       Target::LargeBuffers, Target::UserContext});

  std::map<std::string, Slot> slots;
  for (int i = 0; i < static_cast<int>(Slot::count); ++i) slots[argument_name(Slot(i))] = Slot(i);
  const std::vector<OutputImageParam> buffers = output.stage.output_buffers();
  start_at_zero(buffers[0]);  // the others follow it
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    slots[buffers[i].name()] = output.slots.at(i);
  }

  Pipeline pipeline(output.stage);
  Finish finish(output, dtype, slots, target);
  pipeline.add_custom_lowering_pass(&finish, nullptr);
  Module module =
      pipeline.compile_to_module(pipeline.infer_arguments(), symbol, target, LinkageType::External);

  LoweredFunc& entry = module.functions().back();
  entry.args = {LoweredArgument(kArguments, Argument::InputScalar, Handle(), 0, {})};
  entry.body = unpack_arguments(entry.body, slots);
  return module;
}

}  // namespace lull::generators
