#include "catalog/descriptor.h"
#include "staging/algorithm.h"

namespace lull::generators {
namespace {

using detail::Conversion;

class PackKernel final : public Keyed<detail::PackKey> {
 public:
  using Keyed::Keyed;

  [[nodiscard]] Folders folders() const override { return {"staging/", "weights/"}; }
  [[nodiscard]] Space space(const Halide::Target& /*target*/) const override {
    return cpu::pack_space(key);
  }

  Output build(Operands& operands, const Halide::Target& /*target*/,
               const Knobs* knobs) const override {
    Pack op(operands, key);
    if (knobs != nullptr) cpu::schedule(op, *knobs);
    return op.output;
  }
};

class ConvertKernel final : public Keyed<detail::ConvertKey> {
 public:
  using Keyed::Keyed;

  [[nodiscard]] Folders folders() const override { return {"staging/", "weights/"}; }
  [[nodiscard]] bool is_for_pairs() const override {
    return key.conversion == Conversion::pair || key.conversion == Conversion::least;
  }

  Output build(Operands& operands, const Halide::Target& target,
               const Knobs* knobs) const override {
    if (key.conversion == Conversion::least) {
      Least op(operands);
      if (knobs != nullptr) cpu::schedule(op);
      return op.output;
    }
    Convert op(operands, key);
    if (knobs != nullptr) cpu::schedule(op, cpu::Registers(target));
    return op.output;
  }
};

}  // namespace

void add_staging_family(Rows& rows) {
  const auto convert = [&](Conversion conversion, DType dtype) {
    add<ConvertKernel>(rows, detail::ConvertKey{conversion, dtype}, Backends::cpu);
  };
  for (const DType dtype : detail::values_of<DType>()) {
    convert(Conversion::widen, dtype);
    if (dtype != DType::f32) convert(Conversion::narrow, dtype);
  }
  for (const detail::WeightFormat& format : detail::kWeightFormats) {
    const auto pack = [&](RightLayout source) {
      add<PackKernel>(rows, detail::PackKey{&format, source}, Backends::cpu);
    };
    pack(RightLayout::out_in);
    pack(RightLayout::in_out);
    if (format.block_terms > 1) pack(RightLayout::packed);
    if (!format.has_pairs) continue;
    convert(Conversion::pair, format.dtype);
    convert(Conversion::least, format.dtype);
  }
}

}  // namespace lull::generators
