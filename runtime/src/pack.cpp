#include "context_state.h"
#include "right_operand.h"

namespace lull {

using namespace detail;

PackedWeight::PackedWeight() = default;
PackedWeight::PackedWeight(PackedWeight&&) noexcept = default;
PackedWeight& PackedWeight::operator=(PackedWeight&&) noexcept = default;
PackedWeight::~PackedWeight() = default;

Status pack_weight(Context& context, const Weight& weight, PackedWeight& packed) {
  return guarded("pack_weight", context, [&](ContextState& state) {
    constexpr double kGrain = 1 << 16;
    require(weight.packed == nullptr, "weight: expected a tensor, got a PackedWeight");
    Checker checker;
    const CheckedWeight source = check_weight(checker, "weight", weight);
    const RightOperand& from = source.right;
    const Kernel& kernel = state.find<Op::pack>({.dtype = from.memory.dtype, .form = from.form});

    Matrix panels = Matrix::dense(nullptr, ceil_div(from.outputs, kPanelWidth),
                                  from.depth * kPanelWidth, from.memory.dtype);
    const std::size_t bytes = panels.size() * size_of(panels.dtype);
    if (!packed.contents_ || packed.contents_->bytes != bytes) {
      packed.contents_ = std::make_unique<PackedWeight::Contents>(
          PackedWeight::Contents{allocate_on_host(bytes), bytes, {}});
    }
    panels.data = static_cast<std::byte*>(packed.contents_->memory.get());
    const RightOperand to{panels, Form::packed, from.depth, from.outputs};
    packed.contents_->weight = {to, source.layout};

    for_each_piece(from.depth > 0 ? 1 : 0, from.outputs, state.piece_limit, [&](const Piece& piece) {
      Arguments arguments;
      arguments[Integer::depth] = static_cast<int>(from.depth);
      arguments[Integer::outputs] = static_cast<int>(piece.width);
      from.describe(arguments[Slot::weight], piece.column, piece.width);
      to.describe(arguments[Slot::y], piece.column, piece.width);
      state.run(kernel, arguments, static_cast<double>(from.depth * piece.width), kGrain);
    });
  });
}

}  // namespace lull
