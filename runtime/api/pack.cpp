#include <cstring>

#include "api/guarded.h"
#include "checks/weight.h"
#include "cpu/packer.h"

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
    const cpu::Packer packer(state, from, /*packs=*/device == nullptr,
                             /*measures=*/device == nullptr);
    const std::size_t bytes = packer.packs() ? from.format->bytes(from.depth, from.outputs)
                                             : from.matrix().size() * size_of(from.format->dtype);
    auto& contents = packed.contents_;
    if (!contents || contents->bytes != bytes || contents->is_on_device != checker.is_on_device()) {
      contents = std::make_unique<PackedWeight::Contents>(PackedWeight::Contents{
          device != nullptr ? device->allocate(bytes) : allocate_on_host(bytes),
          bytes,
          checker.is_on_device(),
          {}});
    }
    void* const room = contents->memory.get();
    contents->weight.layout = source.layout;
    if (packer.packs()) {
      constexpr double kGrain = 1 << 16;
      const int threads =
          state.machine.threads_for(static_cast<double>(from.depth * from.outputs), kGrain);
      contents->weight.right = from.packed_at(room);  // what stays if packing fails
      contents->weight.right = packer.pack(state.caller, from, room, threads);
      return;
    }
    const Matrix plain = from.matrix(),
                 copy = Matrix::dense(room, plain.rows, plain.width, plain.dtype);
    contents->weight.right = RightOperand::plain(copy, from.order);
    if (bytes > 0) device->copy(plain, copy);
  });
}

Status unpack_weight(Context& context, const PackedWeight& packed, const Tensor& weight) {
  return guarded("unpack_weight", context, [&](ContextState& state) {
    require(state.device == nullptr, "context: expected one for the CPU");
    Checker checker(nullptr);
    const CheckedWeight source = check_weight(checker, "packed", packed);
    const RightOperand& from = source.right;
    const Matrix to = checker.output("weight", weight, {source.shape(), from.format->dtype});
    const bool by_output = source.layout == WeightLayout::out_in;
    for (std::int64_t row = 0; row < to.rows; ++row) {
      for (std::int64_t column = 0; column < to.width; ++column) {
        const std::int64_t term = by_output ? column : row, output = by_output ? row : column;
        const std::byte* value = from.at(term, output) + from.format->offset_of(term);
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
