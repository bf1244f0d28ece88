#include "catalog/descriptor.h"
#include "product/algorithm.h"

namespace lull::generators {
namespace {

using detail::ProductRole;

class CpuProductKernel final : public Keyed<CpuProductKey> {
 public:
  using Keyed::Keyed;

  [[nodiscard]] Folders folders() const override { return {"product/", "weights/"}; }
  [[nodiscard]] bool is_for_pairs() const override { return key.layout == RightLayout::paired; }
  [[nodiscard]] Space space(const Halide::Target& target) const override {
    return cpu::product_space(key, cpu::Registers(target));
  }

  Output build(Operands& operands, const Halide::Target& target,
               const Knobs* knobs) const override {
    Product op(operands, key, {cpu::Registers(target).lanes, 1});
    if (knobs != nullptr) cpu::schedule(op, *knobs);
    return op.output;
  }
};

class GpuProductKernel final : public Keyed<GpuProductKey> {
 public:
  using Keyed::Keyed;

  [[nodiscard]] Folders folders() const override {
    return {"product/", "weights/", "sweep/channels"};
  }
  [[nodiscard]] bool has_activation() const override { return key.role == ProductRole::forward; }
  // Its time is in its register tile.
  [[nodiscard]] bool has_one_schedule_for_all_activations() const override { return true; }
  // Random sleep is for training, on many rows.
  [[nodiscard]] bool is_rare() const override {
    return key.activation == Hesitation::kRandomName && is_thin(key.shape_class);
  }
  [[nodiscard]] Space space(const Halide::Target& target) const override {
    return gpu::product_space(key, target.has_feature(Halide::Target::CUDA));
  }

  Output build(Operands& operands, const Halide::Target& /*target*/,
               const Knobs* knobs) const override {
    Product op(operands, key, {gpu::kWarp, wide_lanes(key.dtype)});
    if (knobs != nullptr) gpu::schedule(op, *knobs);
    return op.output;
  }
};

void add_cpu_products(Rows& rows, const detail::WeightFormat& format) {
  for (const RightLayout layout : detail::values_of<RightLayout>()) {
    if (layout == RightLayout::paired && !format.has_pairs) continue;
    const bool is_plain = layout == RightLayout::out_in || layout == RightLayout::in_out;
    for (const ProductClass shape_class : detail::values_of<ProductClass>()) {
      // More rows than a few repay packing.
      if (is_plain ? has_few_rows(shape_class) : shape_class != ProductClass::deep)
        add<CpuProductKernel>(rows, CpuProductKey{&format, layout, shape_class}, Backends::cpu);
    }
  }
}

void add_gpu_products(Rows& rows, GpuProductKey key) {
  using enum ProductClass;
  for (const ProductClass shape_class : {general, one_row, few_rows, shallow, deep}) {
    key.shape_class = shape_class;
    if (!has_few_rows(shape_class) || uses_dots(key.layout, shape_class))
      add<GpuProductKernel>(rows, key, Backends::gpu);
  }
}

}  // namespace

void add_product_family(Rows& rows) {
  for (const detail::WeightFormat& format : detail::kWeightFormats) add_cpu_products(rows, format);
  for (const DType dtype : detail::values_of<DType>()) {
    for (const Op op : {Op::linear, Op::gated_linear}) {
      for (const RightLayout layout : {RightLayout::out_in, RightLayout::in_out}) {
        for (const Activation& activation : activations())
          add_gpu_products(rows, {op, ProductRole::forward, activation.word(), dtype, layout, {}});
        add_gpu_products(rows,
                         {op, ProductRole::input_gradient, Identity::kName, dtype, layout, {}});
      }
    }
    add_gpu_products(rows, {Op::linear,
                            ProductRole::weight_gradient,
                            Identity::kName,
                            dtype,
                            RightLayout::in_out,
                            {}});
  }
}

}  // namespace lull::generators
