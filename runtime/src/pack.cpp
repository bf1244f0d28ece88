#include "context_state.h"
#include "right_operand.h"

namespace lull {

using namespace detail;

PackedWeight::PackedWeight() = default;
PackedWeight::PackedWeight(PackedWeight&&) noexcept = default;
PackedWeight& PackedWeight::operator=(PackedWeight&&) noexcept = default;
PackedWeight::~PackedWeight() = default;

namespace {

void write_panels(ContextState& state, const Kernel& kernel, const RightOperand& from,
                  const RightOperand& to) {
  constexpr double kGrain = 1 << 16;
  for_each_piece(1, from.outputs, state.piece_limit, [&](const Piece& piece) {
    Arguments arguments;
    arguments[Integer::depth] = static_cast<int>(from.depth);
    arguments[Integer::outputs] = static_cast<int>(piece.width);
    from.describe(arguments[Slot::weight], piece.column, piece.width);
    to.describe(arguments[Slot::y], piece.column, piece.width);
    state.run(kernel, arguments, static_cast<double>(from.depth * piece.width), kGrain);
  });
}

}  // namespace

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
    const Kernel* kernel = nullptr;
    if (device == nullptr) {
      kernel = &state.find<Op::pack>({.dtype = from.memory.dtype, .form = from.form});
      to.form = Form::packed;
      to.memory = Matrix::dense(nullptr, ceil_div(from.outputs, kPanelWidth),
                                from.depth * kPanelWidth, from.memory.dtype);
    }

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

    if (bytes == 0) return;
    if (device != nullptr) {
      device->copy(from.memory, to.memory);
    } else {
      write_panels(state, *kernel, from, to);
    }
  });
}

}  // namespace lull
