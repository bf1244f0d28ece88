// Which kernels there are.
#include "table.h"

#include "all_activations.h"  // CMake lists the folder
#include "catalog.h"
#include "ops/operands.h"

namespace lull::generators {
namespace {

std::vector<Activation> plain_activations() {
  return {
      define("identity", identity),
      define("sigmoid", sigmoid),
      define("swish", swish),
      define("hesitation", hesitation),
      define("phased_hesitation", phased_hesitation),
      define("random_sleep", random_sleep),
      define("snake", snake),
  };
}

/// Any two but the identity make a chain, if a kernel has room for their parameters.
const std::vector<Activation>& activations() {
  static const std::vector<Activation> all = [] {
    const std::vector<Activation> plain = plain_activations();
    std::vector<Activation> list = plain;
    for (const Activation& first : std::span(plain).subspan(1)) {
      for (const Activation& second : std::span(plain).subspan(1)) {
        if (first.signature.parameters + second.signature.parameters <= detail::kMaxParameters)
          list.push_back(chain(first, second));
      }
    }
    return list;
  }();
  return all;
}

/// What is left out here needs --kernels.
bool is_default(const KernelKey& key) {
  const std::string_view name = key.activation.text;
  if (name.find(ActivationView::Name::kThen) != std::string_view::npos) {
    return (key.op == Op::activate || key.op == Op::linear) &&
           (name == "hesitation_then_swish" || name == "sigmoid_then_hesitation");
  }
  return name != "random_sleep" || !is_thin(key.shape_class);  // it is for training, on many rows
}

/// Every combination of the listed values is a kernel.
struct Row {
  std::vector<Op> ops;
  std::vector<Pass> passes;
  std::vector<Form> forms;
  std::vector<ShapeClass> on_cpu, on_gpu;
  std::vector<DType> types{DType::f32, DType::bf16, DType::f16};
};

std::vector<Row> table_rows() {
  using enum Op;
  using enum Pass;
  using enum Form;
  using enum ShapeClass;
  const std::vector<Pass> activated{forward, backward, backward_parameters};
  const std::vector<Op> products{linear, gated_linear}, of_rows{layer_norm, rms_norm, softmax},
      of_images{group_norm, batch_norm};
  const std::vector<ShapeClass> any{general}, wide{general, aligned}, tiled{general, shallow, deep};
  const std::vector<ShapeClass> dotted{general, shallow, deep, one_row, few_rows};
  const std::vector<ShapeClass> thin{one_row, few_rows};
  const std::vector<ShapeClass> all{general, shallow, few_terms, one_row, few_rows, some_rows};
  const std::vector<DType> bf16{DType::bf16};
  return {
      {{activate, gate}, activated, {rows}, any, wide},
      {{activate, gate}, activated, {columns}, {general, streaming}, wide},

      // The epilogue after a CPU's product or cuBLASLt, and the first stage of a backward pass.
      {products, activated, {columns}, any, wide},

      {products, {forward, input_gradient}, {out_in}, {}, dotted},
      {products, {forward, input_gradient}, {in_out}, {}, tiled},
      {{product}, {weight_gradient}, {in_out}, {}, tiled},

      {{product}, {forward}, {packed}, all, {}},
      {{product}, {forward}, {out_in, in_out}, thin, {}},
      {{product}, {forward}, {paired}, all, {}, bf16},
      {{product}, {widen}, {rows}, any, {}},
      {{product}, {pair, least}, {rows}, any, {}, bf16},
      {{product}, {narrow}, {rows}, any, {}, {DType::bf16, DType::f16}},
      {{pack}, {forward}, {out_in, in_out}, any, {}},
      {{pack}, {forward}, {packed}, any, {}, bf16},

      {of_rows, activated, {columns}, any, wide},
      {of_rows, {moments, projections, input_gradient}, {rows}, any, wide},
      {of_rows, {statistics, corrections}, {columns}, any, any},
      {of_images, activated, {rows, columns}, any, wide},
      {of_images, {moments, input_gradient}, {rows, columns}, any, wide},
      {of_images, {statistics, corrections, spread}, {columns}, any, any},

      {{sum}, {forward}, {rows, columns}, any, any},
  };
}

bool can_be_called(const KernelKey& key, const Activation& activation) {
  if (!has_activation(key.op, key.pass)) return activation.name == Identity::kName.text;
  if (key.pass == Pass::backward_parameters && activation.signature.trainable == 0) return false;
  // Without parameters there are no channels, so the rows form serves every call.
  return key.op > Op::gate || key.form == Form::rows || activation.signature.parameters > 0;
}

/// Adds the kernels of `key`'s operation, pass and form, for each activation, type and shape class.
void expand(KernelKey key, const Row& row, std::vector<CatalogEntry>& entries) {
  for (const Activation& activation : activations()) {
    if (!can_be_called(key, activation)) continue;
    key.activation = std::string_view(activation.name);
    for (std::size_t i = 0; i < names_of(ShapeClass{}).size(); ++i) {
      key.shape_class = ShapeClass(i);
      const bool on_cpu = std::ranges::count(row.on_cpu, key.shape_class) > 0;
      const bool on_gpu = std::ranges::count(row.on_gpu, key.shape_class) > 0;
      for (const DType dtype : row.types) {
        key.dtype = dtype;
        if ((on_cpu || on_gpu) && (dtype == DType::f32 || reads_tensors(key.op, key.pass)))
          entries.push_back(
              {key, key.name(), activation.signature, is_default(key), on_cpu, on_gpu});
      }
    }
  }
}

}  // namespace

const Activation& activation_named(std::string_view name) {
  return *std::ranges::find(activations(), name, &Activation::name);
}

const std::vector<CatalogEntry>& catalog() {
  static const std::vector<CatalogEntry> table = [] {
    std::vector<CatalogEntry> entries;
    for (const Row& row : table_rows()) {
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

}  // namespace lull::generators
