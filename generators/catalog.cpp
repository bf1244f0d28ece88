// From a row of the catalog to its algorithm, its schedule and its object file.
#include "catalog.h"

#include <fmt/ranges.h>

#include <fstream>

#include "autoschedule.h"
#include "lower.h"
#include "ops/elementwise.h"
#include "ops/norm.h"
#include "schedules/cpu.h"
#include "schedules/gpu.h"
#include "table.h"

namespace lull::generators {
namespace {

enum class Family : std::uint8_t { elementwise, norm, statistics, product, staging, sum };

Family family_of(const KernelKey& key) {
  if (key.op == Op::pack || key.pass >= Pass::widen) return Family::staging;
  if (key.op == Op::sum) return Family::sum;
  if (is_norm(key.op)) return reads_tensors(key.op, key.pass) ? Family::norm : Family::statistics;
  return key.form == Form::rows || key.form == Form::columns ? Family::elementwise
                                                             : Family::product;
}

template <class Algorithm>
Output scheduled(Algorithm&& op, const KernelKey& key, const Recipe& recipe,
                 const Halide::Target& target) {
  if (recipe.autoschedule) {
    apply(*recipe.autoschedule, op.operands, op.output, target);
  } else if (!target.has_gpu_feature()) {
    cpu::schedule(op, recipe.knobs, cpu::Machine(target));
  } else if constexpr (requires { gpu::schedule(op, key, recipe.knobs); }) {
    gpu::schedule(op, key, recipe.knobs);
  }
  return op.output;
}

/// The order of each sum follows from the back end, and never from a knob.
Output build(const KernelKey& key, const Recipe& recipe, const Halide::Target& target) {
  const bool on_gpu = target.has_gpu_feature();
  const Activation& activation = activation_named(key.activation.text);
  detail::Summation summation = detail::summation_for(key.dtype, on_gpu);
  if (on_gpu) summation.terms = 0;
  switch (family_of(key)) {
    case Family::elementwise:
    case Family::norm: {
      Sweep sweep(key, activation, summation,
                  is_linear(key.op) && !on_gpu ? DType::f32 : key.dtype);
      (is_norm(key.op) ? define_norm : define_elementwise)(sweep, key);
      return scheduled(sweep, key, recipe, target);
    }
    case Family::statistics:
      return key.pass == Pass::spread ? scheduled(Spread(), key, recipe, target)
                                      : scheduled(Statistics(key), key, recipe, target);
    case Family::product:
      return scheduled(Product(key, activation,
                               on_gpu ? Dots{gpu::kWarp, wide_lanes(key.dtype)}
                                      : Dots{cpu::Machine(target).lanes, 1}),
                       key, recipe, target);
    case Family::sum:
      return scheduled(Sum(key, on_gpu                   ? gpu::kWarp
                                : key.form == Form::rows ? detail::kPanelWidth
                                                         : 1),
                       key, recipe, target);
    case Family::staging: break;
  }
  if (key.op == Op::pack) return scheduled(Pack(key), key, recipe, target);
  return key.pass == Pass::least ? scheduled(Least(), key, recipe, target)
                                 : scheduled(Convert(key), key, recipe, target);
}

}  // namespace

std::string Recipe::text() const {
  if (!autoschedule) return to_string(knobs);
  return fmt::format("{} {} {} {}", autoschedule->name, autoschedule->threads,
                     autoschedule->extents, autoschedule->integers);
}

std::string schedule_name(const KernelKey& key) {
  KernelKey shared = key;
  if (family_of(key) == Family::product && !is_bare_product(key)) shared.activation = {"*"};
  if (key.dtype == DType::f16) shared.dtype = DType::bf16;
  return shared.name();
}

Space schedule_space(const KernelKey& key, const std::string& target) {
  const Halide::Target parsed(target);
  const bool on_gpu = parsed.has_gpu_feature(), is_cuda = parsed.has_feature(Halide::Target::CUDA);
  switch (family_of(key)) {
    case Family::elementwise:
    case Family::norm:
      return on_gpu ? gpu::sweep_space(key, is_cuda) : cpu::sweep_space(key, cpu::Machine(parsed));
    case Family::product:
      return on_gpu ? gpu::product_space(key, is_cuda)
                    : cpu::product_space(key, cpu::Machine(parsed));
    case Family::staging: return key.op == Op::pack ? cpu::pack_space(key) : Space{};
    default: return {};
  }
}

detail::Route route_of(const KernelKey& key, const Knobs& knobs) {
  if (is_bare_product(key) && !knobs.empty()) return cpu::route_of(key, knobs);
  return {.prefers_cublas = knobs.contains("cublas") && knobs.at("cublas") == 1};
}

bool is_made_from(const KernelKey& key, const Target& target, std::string_view file) {
  using enum Family;
  // By how their names start. Other files go into every kernel.
  static const std::map<std::string_view, std::vector<Family>> users{{"elementwise", {elementwise}},
                                                                     {"norm", {norm}},
                                                                     {"sweep", {elementwise, norm}},
                                                                     {"statistics", {statistics}},
                                                                     {"product", {product}},
                                                                     {"staging", {staging}},
                                                                     {"sum", {sum}}};
  if (file.find(target.is_gpu() ? "cpu." : "gpu.") != std::string_view::npos) return false;
  const auto found = users.find(file.substr(0, file.find_first_of("_.")));
  return found == users.end() || std::ranges::count(found->second, family_of(key)) > 0;
}

void compile(const CompileRequest& request, Artifact artifact,
             const std::filesystem::path& file) try {
  Halide::Target target(request.target);
  if (extra_features(request.key) != 0) target.set_feature(Halide::Target::AVX512_Zen4);
  const Output output = build(request.key, request.recipe, target);
  const Halide::Module module = lower(output, request.key.dtype, request.symbol, target);
  if (artifact == Artifact::assembly && target.has_gpu_feature()) {
    // What runs on the GPU is text inside the object.
    const auto source = std::ranges::find_if(module.buffers(), [](const auto& buffer) {
      return buffer.name().ends_with("source_kernels");
    });
    std::ofstream(file)
        << std::string(static_cast<const char*>(source->data()), source->size_in_bytes()).c_str();
    return;
  }
  const auto type = artifact == Artifact::object     ? Halide::OutputFileType::object
                    : artifact == Artifact::assembly ? Halide::OutputFileType::assembly
                                                     : Halide::OutputFileType::conceptual_stmt;
  module.compile({{type, file.string()}});
} catch (const Halide::Error& error) {
  throw std::runtime_error(error.what());  // Halide's own is no std::exception
}

}  // namespace lull::generators
