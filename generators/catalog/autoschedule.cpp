#include "catalog/autoschedule.h"

#include <dlfcn.h>

namespace lull::generators {
namespace {

/// The plugins lie beside the library.
void load_autoscheduler(std::string name) {
  Dl_info halide{};
  dladdr(reinterpret_cast<void*>(&Halide::load_plugin), &halide);
  name[0] = static_cast<char>(std::tolower(name[0]));
  Halide::load_plugin(
      std::filesystem::path(halide.dli_fname).replace_filename("libautoschedule_" + name + ".so"));
}

}  // namespace

void apply(const Autoschedule& request, const Operands& operands, const Output& output,
           const Halide::Target& target) {
  if (target.has_gpu_feature())
    throw std::invalid_argument("the autoschedulers are compared on CPUs only");
  // An operand that is left out has no extent, which the cost models would divide by.
  const auto size_of = [&](const std::string& name, std::size_t axis) {
    const auto found = request.sizes.find(name);
    return found == request.sizes.end() || axis >= found->second.size()
               ? 1
               : std::max(found->second[axis], 1);
  };
  for (Halide::Parameter parameter : operands.parameters()) {
    if (!parameter.is_buffer())
      parameter.set_estimate(cast(parameter.type(), Expr(size_of(parameter.name(), 0))));
    for (int axis = 0; axis < parameter.dimensions(); ++axis) {
      parameter.set_min_constraint_estimate(axis, 0);
      parameter.set_extent_constraint_estimate(axis, size_of(parameter.name(), axis));
    }
  }

  Func stage = output.stage;
  Halide::Region whole;
  for (int axis = 0; axis < stage.dimensions(); ++axis) {
    const Expr fixed = stage.output_buffers()[0].parameter().extent_constraint(axis);
    whole.emplace_back(
        0, fixed.defined() ? fixed : size_of(operands.name_of(output.fields.front()), axis));
  }
  stage.set_estimates(whole);

  load_autoscheduler(request.name);
  Halide::Pipeline(stage).apply_autoscheduler(
      target, {request.name, {{"parallelism", std::to_string(request.threads)}}});
}

}  // namespace lull::generators
