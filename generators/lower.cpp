#include "lower.h"

#include <cstddef>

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

class AddPrefetches : public IRMutator {
 public:
  AddPrefetches(const ReadAhead& request, const std::map<std::string, Slot>& slots)
      : request_(request), slots_(slots) {}

 private:
  using IRMutator::visit;

  Expr visit(const Load* load) override {
    const Expr ahead = prefetch(load->name, load->type, load->index);
    return ahead.defined()
               ? Call::make(load->type, Call::return_second, {ahead, load}, Call::Intrinsic)
               : load;
  }

  Stmt visit(const Store* store) override {
    const Expr ahead = prefetch(store->name, store->value.type(), store->index);
    const Stmt mutated = IRMutator::visit(store);
    return ahead.defined() ? Block::make(Evaluate::make(ahead), mutated) : mutated;
  }

  [[nodiscard]] Expr prefetch(const std::string& buffer, Type type, const Expr& index) const {
    const Ramp* lanes = index.as<Ramp>();
    if (lanes == nullptr || !slots_.contains(buffer) || slots_.at(buffer) != request_.slot)
      return {};
    Expr distance = make_const(Int(64), request_.steps);
    if (request_.dimension > 0) {
      distance *= cast<int64_t>(
          Variable::make(Int(32), buffer + ".stride." + std::to_string(request_.dimension)));
    }
    return Call::make(type.element_of(), Call::prefetch,
                      {Variable::make(Handle(), buffer), lanes->base + distance, 1, 1},
                      Call::Intrinsic);
  }

  ReadAhead request_;
  const std::map<std::string, Slot>& slots_;
};

/// Halide reuses stack slots of one type. Sharing a slot with an array that is indexed in a loop
/// would force a register tile into memory, so tiles get a type of their own.
class SeparateRegisters : public IRMutator {
  using IRMutator::visit;

  Stmt visit(const Allocate* tile) override {
    if (tile->memory_type != MemoryType::Register) return IRMutator::visit(tile);
    return Allocate::make(tile->name, tile->type.with_code(Type::Int), tile->memory_type,
                          tile->extents, tile->condition, mutate(tile->body));
  }
};

/// Runs after Halide's own lowering steps.
class Finish : public IRMutator {
 public:
  Finish(Output output, DType dtype, std::map<std::string, Slot> slots, const Target& target)
      : output_(std::move(output)), dtype_(dtype), slots_(std::move(slots)), target_(target) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt& body) override {
    // The runtime has validated the call. Unlike no_asserts, this keeps the checks on allocations.
    Stmt result = lower_primitives(strip_asserts(body), target_, precision());
    if (output_.is_wide) result = with_whole_vector_masks(result);
    result =
        target_.has_gpu_feature() ? without_transfers(result) : SeparateRegisters().mutate(result);
    if (output_.is_wide && target_.has_feature(Target::CUDA))
      result = with_wide_accesses(result, slots_);
    for (const ReadAhead& request : output_.read_ahead)
      result = AddPrefetches(request, slots_).mutate(result);
    return WidenStrides(slots_).widen(result);
  }

 private:
  [[nodiscard]] Precision precision() const {
    if (dtype_ == DType::f32) return Precision::full;
    return output_.slots.front() == Slot::sums ? Precision::rough_division : Precision::rough;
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
  for (int i = 0; i < static_cast<int>(Integer::count); ++i) {
    body = LetStmt::make(argument_name(Integer(i)),
                         field(Int(32), offsetof(Arguments, integers) + i * sizeof(int)), body);
  }
  for (int i = 0; i < detail::kMaxParameters; ++i) {
    body =
        LetStmt::make(constant_name(i),
                      field(Float(32), offsetof(Arguments, constants) + i * sizeof(float)), body);
  }
  return body;
}

}  // namespace

Module lower(const Output& output, DType dtype, const std::string& symbol, const Target& machine) {
  Target target = machine;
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
