#include "cpu/packer.h"

#include "abi/staging.h"

namespace lull::detail::cpu {

Packer::Packer(ContextState& context, const RightOperand& source, bool packs, bool measures)
    : context_(context) {
  if (packs)
    pack_ = &context.find(kernels_of<Helper::pack>(), PackKey{source.format, source.layout()});
  if (measures && source.format->has_pairs) {
    least_ = context.find_if_usable(kernels_of<Helper::product>(),
                                    ConvertKey{Conversion::least, source.format->dtype}.name());
  }
}

RightOperand Packer::pack(Worker& worker, const RightOperand& from, void* room, int threads) const {
  RightOperand to = from.packed_at(room);
  for_each_region(from.depth, from.outputs, context_.machine.max_extent, [&](const Region& region) {
    const Range terms{region.row, region.rows}, outputs{region.column, region.width};
    context_.run(worker, *pack_,
                 PackArguments{.depth = static_cast<int>(terms.count),
                               .outputs = static_cast<int>(outputs.count),
                               .source = from.part(terms, outputs).buffer(),
                               .packed = to.part(terms, outputs).buffer()},
                 threads);
  });
  if (measures()) {
    const std::int64_t bytes = to.format->bytes(to.depth, to.outputs);
    to.least_exponent =
        least_exponent(worker, room, bytes / static_cast<std::int64_t>(sizeof(std::uint16_t)));
  }
  return to;
}

int Packer::least_exponent(Worker& worker, const void* values, std::int64_t count) const {
  constexpr int kFractionBits = 7;
  std::uint16_t least = UINT16_MAX;
  for_each_region(1, count, context_.machine.max_extent, [&](const Region& region) {
    std::uint16_t found = UINT16_MAX;
    context_.run(
        worker, *least_,
        LeastArguments{
            .values = {static_cast<const std::uint16_t*>(values) + region.column, region.width},
            .least = {&found, 1}});
    least = std::min(least, found);
  });
  return least >> kFractionBits;
}

}  // namespace lull::detail::cpu
