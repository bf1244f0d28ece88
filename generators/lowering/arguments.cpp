#include "lowering/passes.h"

namespace lull::generators::lowering {
namespace {

Expr argument_at(Type type, std::size_t offset) {
  return make_load(std::string(kArguments), type, static_cast<int>(offset / type.bytes()),
                   const_true());
}

class ReadBuffers : public Mutator {
 public:
  explicit ReadBuffers(const std::vector<Field>& fields) {
    for (const Field& field : fields) {
      if (field.rank > 0) buffers_[field.name + ".buffer"] = &field;
      for (int axis = 1; axis < field.rank; ++axis)
        strides_.push(field.name + ".stride." + std::to_string(axis),
                      field.strides + (axis - 1) * sizeof(int64_t));
    }
  }

  /// The strides that are used, by their new names.
  std::map<std::string, Expr> long_strides;

 private:
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    if (call->name.starts_with("widen") && expr_uses_vars(call, strides_))
      return mutate(lower_intrinsic(call));
    const Variable* first = call->args.empty() ? nullptr : call->args[0].as<Variable>();
    if (first == nullptr || !buffers_.contains(first->name)) return IRMutator::visit(call);

    const Field& field = *buffers_.at(first->name);
    if (call->name == Call::buffer_get_host)
      return reinterpret(call->type, argument_at(UInt(64), field.offset));
    if (call->name == Call::buffer_get_min) return 0;
    // That leaves the dense axis, and one past the field's rank, which has a single entry.
    if (call->name == Call::buffer_get_stride) return 1;
    if (call->name != Call::buffer_get_extent)
      throw std::logic_error(call->name + " would need a halide_buffer_t for " + field.name);
    const std::int64_t axis = as_const_int(call->args[1]).value();
    return axis < field.rank ? argument_at(Int(32), field.extents + axis * sizeof(int32_t)) : 1;
  }

  // Halide computes addresses in 64 bits, from strides that it takes to have 32.
  Stmt visit(const LetStmt* let) override {
    return strides_.contains(let->name) ? mutate(let->body) : IRMutator::visit(let);
  }

  Expr visit(const Cast* cast) override {
    const Variable* stride = cast->value.as<Variable>();
    if (stride == nullptr || cast->type != Int(64) || !strides_.contains(stride->name))
      return IRMutator::visit(cast);
    long_strides[stride->name] = argument_at(Int(64), strides_.get(stride->name));
    return Variable::make(Int(64), stride->name);
  }

  Expr visit(const Variable* variable) override {
    if (strides_.contains(variable->name))
      throw std::logic_error(variable->name + " is used as a 32-bit number");
    return variable;
  }

  std::map<std::string, const Field*> buffers_;
  Scope<std::size_t> strides_;  // their offsets
};

}  // namespace

Stmt read_arguments(const Stmt& body, const std::vector<Field>& fields, const Target& target) {
  ReadBuffers buffers(fields);
  Stmt result = buffers.apply(body);
  for (const auto& [name, value] : buffers.long_strides)
    result = LetStmt::make(name, value, result);

  const Expr start = reinterpret<uint64_t>(Variable::make(Handle(), kArguments));
  for (const Field& field : fields) {
    if (field.rank == 0 && stmt_uses_var(body, field.name))
      result = LetStmt::make(field.name, argument_at(field.type, field.offset), result);
    // A launch passes a pointer to each buffer's address, by this name.
    if (field.rank > 0 && target.has_gpu_feature())
      result = LetStmt::make(field.name + ".buffer",
                             reinterpret<halide_buffer_t*>(start + Expr(uint64_t{field.offset})),
                             result);
  }
  return result;
}

}  // namespace lull::generators::lowering
