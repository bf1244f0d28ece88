#include "lowering/lower.h"

#include "lowering/passes.h"

namespace lull::generators {
namespace lowering {
namespace {

/// Runs after Halide's own lowering steps.
class AllPasses : public IRMutator {
 public:
  AllPasses(const Operands& operands, const Output& output, DType dtype, const Target& target)
      : operands_(operands),
        output_(output),
        target_(target),
        precision_(dtype == DType::f32 ? Precision::full
                   : output.feeds_sums ? Precision::rough_division
                                       : Precision::rough) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt& lowered) override {
    const bool on_gpu = target_.has_gpu_feature();
    // The runtime has validated the call. Unlike no_asserts, this keeps the checks on allocations.
    Stmt body = rename_buffers(strip_asserts(lowered), output_names());
    // A speed-up that silently went missing would show only in a benchmark.
    const auto requested = [&](const std::string& what, const Stmt& changed) {
      if (changed.same_as(body))
        throw std::logic_error("the schedule asks for " + what + ", but the pass matches nothing");
      return changed;
    };

    body = hoist_side_stores(share_terms(body));
    if (!on_gpu) body = put_zeros_second(body);
    if (!on_gpu)
      body = output_.transposes ? requested("transposes", transpose_in_rounds(body))
                                : transpose_in_rounds(body);
    body = pick_instructions(body, target_, precision_);
    if (!on_gpu && !target_.features_any_of({Target::F16C, Target::ARMFp16}))
      body = convert_halves_in_arithmetic(body);
    body = mask_loads(body);
    if (output_.tail_lanes > 0)
      body = requested("narrow tails", narrow_tails(body, output_.tail_lanes));
    if (output_.is_wide) body = mask_whole_vectors(body);
    body = on_gpu ? drop_transfers(body) : keep_in_registers(body);
    if (output_.is_wide && target_.has_feature(Target::CUDA))
      body = requested("wide accesses", use_wide_accesses(body, operands_.fields()));
    if (!output_.prefetches.empty()) body = requested("prefetches", with_prefetches(body));
    if (target_.arch == Target::RISCV) body = rewrite_riscv_masks(body);
    return read_arguments(body, operands_.fields(), target_);
  }

 private:
  /// A kernel need not read each of them: the identity's slope does not depend on x.
  [[nodiscard]] Stmt with_prefetches(Stmt body) const {
    for (const auto& [buffer, dimension, steps] : output_.prefetches)
      body = add_prefetches(body, operands_.name_of(buffer), dimension, steps);
    return body;
  }

  [[nodiscard]] std::map<std::string, std::string> output_names() const {
    std::map<std::string, std::string> names;
    for (std::size_t i = 0; const OutputImageParam& buffer : output_.stage.output_buffers())
      names[buffer.name()] = operands_.name_of(output_.fields.at(i++));
    return names;
  }

  const Operands& operands_;
  const Output& output_;
  Target target_;
  Precision precision_;
};

/// Halide goes by names, and would take one for the other in silence.
void refuse_shared_names(const Operands& operands, const Output& output) {
  std::set<std::string> names;
  for (const auto& [name, stage] : build_environment({output.stage.function()})) {
    names.insert(name);
    names.insert(stage.args().begin(), stage.args().end());
  }
  for (const Field& field : operands.fields()) {
    if (!names.insert(field.name).second)
      throw std::logic_error("the argument " + field.name + " shares its name with something else");
  }
}

}  // namespace
}  // namespace lowering

Halide::Module lower(const Operands& operands, const Output& output, DType dtype,
                     const std::string& symbol, const Halide::Target& machine) {
  using namespace lowering;
  Halide::Target target = machine;
  if (target.arch == Halide::Target::X86)
    target.vector_bits = 0;  // there it only picks the schedules
  using enum Halide::Target::Feature;
  target.set_features({StrictFloat, NoRuntime, NoBoundsQuery, LargeBuffers, UserContext});
  refuse_shared_names(operands, output);
  start_at_zero(output.stage.output_buffers()[0]);  // the others follow it

  std::vector<Argument> arguments;
  for (const Halide::Parameter& one : operands.parameters())
    arguments.emplace_back(one.name(),
                           one.is_buffer() ? Argument::InputBuffer : Argument::InputScalar,
                           one.type(), one.dimensions(), ArgumentEstimates());

  Pipeline pipeline(output.stage);
  AllPasses passes(operands, output, dtype, target);
  pipeline.add_custom_lowering_pass(&passes, nullptr);
  Module module = pipeline.compile_to_module(arguments, symbol, target, LinkageType::External);
  module.functions().back().args = {
      LoweredArgument(kArguments, Argument::InputScalar, Handle(), 0, {})};
  return module;
}

}  // namespace lull::generators
