#include "catalog.h"

#include "activations/hesitation.h"
#include "activations/identity.h"
#include "activations/sigmoid.h"
#include "activations/snake.h"
#include "activations/swish.h"
#include "lower.h"
#include "schedules/cpu.h"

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

enum class Family { elementwise, product, pack, sum };

Family family_of(const KernelKey& key) {
  if (key.op == Op::pack) return Family::pack;
  if (key.op == Op::sum) return Family::sum;
  return key.form == Form::rows || key.form == Form::columns ? Family::elementwise : Family::product;
}

/// Every combination of the listed values is a kernel.
struct Row {
  std::vector<Op> ops;
  std::vector<Pass> passes;
  std::vector<Form> forms;
  std::vector<ShapeClass> classes{ShapeClass::general};
  bool takes_activation = true;
};

std::vector<Row> rows() {
  using enum Op;
  using enum Pass;
  using enum Form;
  using enum ShapeClass;
  const std::vector<ShapeClass> all{general, one_row, few_rows, some_rows, shallow, deep};
  return {
      {{activate, gate}, {forward, backward, backward_parameters}, {Form::rows, columns}},
      {{linear, gated_linear}, {forward}, {packed, out_in, in_out}, all},
      {{linear, gated_linear}, {backward, backward_parameters}, {columns}},
      {{linear, gated_linear}, {input_gradient}, {out_in, in_out}, all, false},
      {{product}, {weight_gradient}, {in_out}, {general, shallow, deep}, false},
      {{pack}, {forward}, {out_in, in_out}, {general}, false},
      {{sum}, {forward}, {Form::rows, columns}, {general}, false},
  };
}

void expand(const Row& row, KernelKey key, std::vector<CatalogEntry>& entries) {
  const Activation& activation = activation_of(key);
  const int parameters = activation.parameters;
  const Expr any = Halide::Param<float>();
  const auto trainable = static_cast<int>(activation.apply(any, std::vector(parameters, any)).parameter_slopes.size());
  for (const Op op : row.ops) {
    for (const Pass pass : row.passes) {
      for (const Form form : row.forms) {
        for (const ShapeClass shape_class : row.classes) {
          key = {op, pass, key.activation, key.dtype, form, shape_class};
          if (pass == Pass::backward_parameters && trainable == 0) continue;
          entries.push_back({key, key.name(), parameters, trainable, /*is_default=*/true});
        }
      }
    }
  }
}

Output build(const KernelKey& key, const Knobs& knobs, const Halide::Target& target) {
  const cpu::Machine machine(target);
  switch (family_of(key)) {
    case Family::elementwise: {
      Elementwise op(key, activation_of(key), detail::kCpuSummation);
      cpu::schedule(op, knobs, machine);
      return op.output;
    }
    case Family::product: {
      Product op(key, activation_of(key), machine.lanes);
      cpu::schedule(op, knobs, machine);
      return op.output;
    }
    case Family::pack: {
      Pack op(key);
      cpu::schedule(op);
      return op.output;
    }
    case Family::sum: break;
  }
  Sum op(key, detail::kCpuSummation.lanes);
  cpu::schedule(op, machine);
  return op.output;
}

}  // namespace

const std::vector<CatalogEntry>& catalog() {
  static const std::vector<CatalogEntry> table = [] {
    std::vector<CatalogEntry> entries;
    for (const Row& row : rows()) {
      for (const Activation& activation : activations()) {
        if (row.takes_activation || activation.name == Identity::kName.text) {
          expand(row, {.activation = std::string_view(activation.name), .dtype = DType::f32}, entries);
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
  return shared.name();
}

Space schedule_space(const KernelKey& key, const std::string& target) {
  const cpu::Machine machine{Halide::Target(target)};
  switch (family_of(key)) {
    case Family::elementwise: return cpu::elementwise_space(key, machine);
    case Family::product: return cpu::product_space(key, machine);
    default: return {};
  }
}

std::string_view family_name(const KernelKey& key) {
  constexpr auto kNames = std::to_array<std::string_view>({"elementwise", "product", "product", "sum"});
  return kNames.at(static_cast<std::size_t>(family_of(key)));
}

void compile(const CompileRequest& request, Artifact artifact, const std::filesystem::path& file) try {
  const Halide::Target target(request.target);
  const Output output = build(request.key, request.knobs, target);
  const auto type = artifact == Artifact::object     ? Halide::OutputFileType::object
                    : artifact == Artifact::assembly ? Halide::OutputFileType::assembly
                                                     : Halide::OutputFileType::conceptual_stmt;
  lower(output, request.symbol, target).compile({{type, file.string()}});
} catch (const Halide::Error& error) {
  throw std::runtime_error(error.what());  // Halide's own is no std::exception
}

}  // namespace lull::generators
