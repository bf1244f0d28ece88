#include "autoschedule.h"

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

void apply(const Autoschedule& request, Operands& operands, const Output& output,
           const Halide::Target& target) {
  if (target.has_gpu_feature())
    throw std::invalid_argument("the autoschedulers are compared on CPUs only");
  // An operand that is left out has no extent, which the cost models would divide by.
  const auto region_of = [&](Slot slot, int rank) {
    Halide::Region region;
    for (int i = 0; i < rank; ++i)
      region.emplace_back(0, std::max(request.extents.at(static_cast<int>(slot)).at(i), 1));
    return region;
  };
  operands.estimate(region_of, request.integers);

  Func stage = output.stage;
  Halide::Region whole = region_of(output.slots.front(), stage.dimensions());
  for (int i = 0; i < stage.dimensions(); ++i) {
    const Expr fixed = stage.output_buffers()[0].parameter().extent_constraint(i);
    if (fixed.defined()) whole[i].extent = fixed;
  }
  stage.set_estimates(whole);

  load_autoscheduler(request.name);
  Halide::Pipeline(stage).apply_autoscheduler(
      target, {request.name, {{"parallelism", std::to_string(request.threads)}}});
}

}  // namespace lull::generators
