#include "catalog.h"

#include <fstream>

#include "activations/hesitation.h"
#include "activations/identity.h"
#include "activations/sigmoid.h"
#include "activations/snake.h"
#include "activations/swish.h"
#include "lower.h"
#include "schedules/cpu.h"
#include "schedules/gpu.h"

namespace lull::generators {
namespace {

const std::vector<Activation>& activations() {
  static const std::vector<Activation> all{
      define("identity", identity),
      define("sigmoid", sigmoid),
      define("swish", swish),
      define("hesitation", hesitation),
      define("phased_hesitation", phased_hesitation),
      define("snake", snake),
  };
  return all;
}

const Activation& activation_of(const KernelKey& key) {
  return *std::ranges::find(activations(), key.activation.text, &Activation::name);
}

enum class Family : std::uint8_t { elementwise, product, pack, sum };

Family family_of(const KernelKey& key) {
  if (key.op == Op::pack) return Family::pack;
  if (key.op == Op::sum) return Family::sum;
  return key.form == Form::rows || key.form == Form::columns ? Family::elementwise
                                                             : Family::product;
}

/// Every combination of the listed values is a kernel.
struct Row {
  std::vector<Op> ops;
  std::vector<Pass> passes;
  std::vector<Form> forms;
  std::vector<ShapeClass> on_cpu, on_gpu;
};

std::vector<Row> rows() {
  using enum Op;
  using enum Pass;
  using enum Form;
  using enum ShapeClass;
  const std::vector<ShapeClass> tiled{general, shallow, deep};
  const std::vector<ShapeClass> dotted{general, shallow, deep, one_row, few_rows};
  const std::vector<ShapeClass> all{general, shallow, deep, one_row, few_rows, some_rows};
  return {
      {{activate, gate},
       {forward, backward, backward_parameters},
       {Form::rows},
       {general},
       {general, aligned}},
      {{activate, gate},
       {forward, backward, backward_parameters},
       {columns},
       {general, streaming},
       {general, aligned}},
      {{linear, gated_linear}, {forward}, {packed}, all, {}},
      {{linear, gated_linear}, {forward, input_gradient}, {out_in}, all, dotted},
      {{linear, gated_linear}, {forward, input_gradient}, {in_out}, all, tiled},
      {{linear, gated_linear},
       {forward},
       {columns},
       {},
       {general, aligned}},  // the epilogue after cuBLASLt
      {{linear, gated_linear},
       {backward, backward_parameters},
       {columns},
       {general},
       {general, aligned}},
      {{product}, {weight_gradient}, {in_out}, tiled, tiled},
      {{pack}, {forward}, {out_in, in_out}, {general}, {}},
      {{sum}, {forward}, {Form::rows, columns}, {general}, {general}},
  };
}

/// Adds the kernels of `key`'s operation, pass and form, for each activation, type and shape class.
void expand(KernelKey key, const Row& row, std::vector<CatalogEntry>& entries) {
  const bool takes_activation = key.op < Op::product && key.pass != Pass::input_gradient;
  const Expr any = Halide::Param<float>();
  for (const Activation& activation : activations()) {
    const auto trainable = static_cast<int>(
        activation.apply(any, std::vector(activation.parameters, any)).parameter_slopes.size());
    if (!takes_activation && activation.name != Identity::kName.text) continue;
    if (key.pass == Pass::backward_parameters && trainable == 0) continue;
    key.activation = std::string_view(activation.name);

    for (const DType dtype : {DType::f32, DType::bf16, DType::f16}) {
      for (std::size_t i = 0; i < names_of(ShapeClass{}).size(); ++i) {
        key.dtype = dtype;
        key.shape_class = ShapeClass(i);
        const bool on_cpu =
            dtype == DType::f32 && std::ranges::count(row.on_cpu, key.shape_class) > 0;
        const bool on_gpu = (dtype == DType::f32 || key.op != Op::sum) &&
                            std::ranges::count(row.on_gpu, key.shape_class) > 0;
        if (on_cpu || on_gpu)
          entries.push_back({key, key.name(), activation.parameters, trainable, /*is_default=*/true,
                             on_cpu, on_gpu});
      }
    }
  }
}

template <class Algorithm>
Output scheduled(Algorithm&& op, const KernelKey& key, const Knobs& knobs,
                 const Halide::Target& target) {
  if (target.has_gpu_feature()) {
    gpu::schedule(op, key, knobs);
  } else {
    cpu::schedule(op, knobs, cpu::Machine(target));
  }
  return op.output;
}

/// The order of each sum follows from the back end, and never from a knob.
Output build(const KernelKey& key, const Knobs& knobs, const Halide::Target& target) {
  const bool on_gpu = target.has_gpu_feature();
  const Activation& activation = activation_of(key);
  switch (family_of(key)) {
    case Family::elementwise:
      return scheduled(
          Elementwise(key, activation, on_gpu ? gpu_summation(key.dtype) : detail::kCpuSummation),
          key, knobs, target);
    case Family::product:
      return scheduled(Product(key, activation,
                               on_gpu ? Dots{gpu::kWarp, wide_lanes(key.dtype)}
                                      : Dots{cpu::Machine(target).lanes, 1}),
                       key, knobs, target);
    case Family::sum:
      return scheduled(Sum(key, on_gpu                   ? gpu::kWarp
                                : key.form == Form::rows ? detail::kCpuSummation.lanes
                                                         : 1),
                       key, knobs, target);
    case Family::pack: break;
  }
  Pack op(key);
  cpu::schedule(op);
  return op.output;
}

}  // namespace

const std::vector<CatalogEntry>& catalog() {
  static const std::vector<CatalogEntry> table = [] {
    std::vector<CatalogEntry> entries;
    for (const Row& row : rows()) {
      for (const Op op : row.ops) {
        for (const Pass pass : row.passes) {
          for (const Form form : row.forms)
            expand({.op = op, .pass = pass, .form = form}, row, entries);
        }
      }
    }
    return entries;
  }();
  return table;
}

std::string schedule_name(const KernelKey& key) {
  KernelKey shared = key;
  if (family_of(key) == Family::product) shared.activation = {"*"};
  if (key.dtype == DType::f16) shared.dtype = DType::bf16;
  return shared.name();
}

Space schedule_space(const KernelKey& key, const std::string& target) {
  const Halide::Target parsed(target);
  const bool on_gpu = parsed.has_gpu_feature();
  switch (family_of(key)) {
    case Family::elementwise:
      return on_gpu ? gpu::elementwise_space(key) : cpu::elementwise_space(key);
    case Family::product:
      return on_gpu ? gpu::product_space(key, parsed.has_feature(Halide::Target::CUDA))
                    : cpu::product_space(key, cpu::Machine(parsed));
    default: return {};
  }
}

std::string_view family_name(const KernelKey& key) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"elementwise", "product", "product", "sum"});
  return kNames.at(static_cast<std::size_t>(family_of(key)));
}

void compile(const CompileRequest& request, Artifact artifact,
             const std::filesystem::path& file) try {
  const Halide::Target target(request.target);
  const Output output = build(request.key, request.knobs, target);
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
