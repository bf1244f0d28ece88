#include <cstring>

#include "packer.h"

namespace lull {

using namespace detail;

PackedWeight::PackedWeight() = default;
PackedWeight::PackedWeight(PackedWeight&&) noexcept = default;
PackedWeight& PackedWeight::operator=(PackedWeight&&) noexcept = default;
PackedWeight::~PackedWeight() = default;

Status pack_weight(Context& context, const Weight& weight, PackedWeight& packed) {
  return guarded("pack_weight", context, [&](ContextState& state) {
    require(weight.packed == nullptr, "weight: expected a tensor, got a PackedWeight");
    Device* device = state.device.get();
    Checker checker(device);
    const CheckedWeight source = check_weight(checker, "weight", weight);
    const RightOperand& from = source.right;

    // A GPU gains nothing from panels, so there the weight keeps its layout.
    RightOperand to = from;
    to.memory.stride = to.memory.width;
    const Packer packer(state, from, /*packs=*/device == nullptr, /*measures=*/device == nullptr);
    if (packer.packs()) to = from.packed_at(nullptr);

    const std::size_t bytes = to.memory.size() * size_of(to.memory.dtype);
    auto& contents = packed.contents_;
    if (!contents || contents->bytes != bytes || contents->is_on_device != checker.is_on_device()) {
      contents = std::make_unique<PackedWeight::Contents>(PackedWeight::Contents{
          device != nullptr ? device->allocate(bytes) : allocate_on_host(bytes),
          bytes,
          checker.is_on_device(),
          {}});
    }
    to.memory.data = static_cast<std::byte*>(contents->memory.get());
    contents->weight = {to, source.layout};

    constexpr double kGrain = 1 << 16;
    if (packer.packs()) {
      contents->weight.right = packer.pack(state.workers[0], from, to.memory.data, kGrain);
    } else if (bytes > 0) {
      device->copy(from.memory, to.memory);
    }
  });
}

Status unpack_weight(Context& context, const PackedWeight& packed, const Tensor& weight) {
  return guarded("unpack_weight", context, [&](ContextState& state) {
    require(state.device == nullptr, "context: expected one for the CPU");
    Checker checker(nullptr);
    const CheckedWeight source = check_weight(checker, "packed", packed);
    const RightOperand& from = source.right;
    const Matrix to = checker.output("weight", weight, {source.shape(), from.memory.dtype});
    const bool by_output = source.layout == WeightLayout::out_in;
    for (std::int64_t row = 0; row < to.rows; ++row) {
      for (std::int64_t column = 0; column < to.width; ++column) {
        const std::byte* value =
            by_output ? from.in_panels(column, row) : from.in_panels(row, column);
        if (to.dtype == DType::f32) {
          std::memcpy(to.at(row, column), value, sizeof(float));
        } else {
          std::memcpy(to.at(row, column), value, sizeof(std::uint16_t));
        }
      }
    }
  });
}

}  // namespace lull
