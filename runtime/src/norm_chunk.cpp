#include "norm_chunk.h"

namespace lull::detail {

NormChunk::NormChunk(ContextState& context, Worker& worker, const NormShape& shape,
                     const Chunk& chunk, const Kernel* spreader)
    : context_(context),
      worker_(worker),
      shape_(shape),
      spreader_(spreader),
      chunk_(chunk),
      groups_(chunk),
      scratch_(context.scratch_of(worker)) {
  if (shape.op == Op::batch_norm) groups_.images = 1;
  if (shape.group_size == 0) {  // no channels, so one chunk
    groups_.members = shape.groups;
  } else if (shape.group_size > 1) {
    groups_.member /= shape.group_size;
    groups_.members /= shape.group_size;
  }
}

Cells NormChunk::take_sums(const NormStage& stage) {
  const std::int64_t blocks = shape_.blocks(stage.form, stage.span());
  return {scratch_.take(chunk_.images * blocks * chunk_.members), chunk_, blocks};
}

NormChunk::Elements NormChunk::take_elements() {
  const std::int64_t size = chunk_.images * chunk_.members * shape_.length() * shape_.lines;
  return {Matrix::dense(scratch_.take(size), 1, size), /*is_own=*/true};
}

void NormChunk::describe_elements(Slot slot, const Elements& elements, Tile tile) {
  if (!elements.is_local) return shape_.describe(arguments[slot], elements.matrix, tile);
  NormShape own = shape_;
  (own.form == Form::rows ? own.rows : own.width) = chunk_.members;
  (own.form == Form::rows ? tile.row : tile.column) -= chunk_.member;
  tile.image -= chunk_.image;
  own.describe(arguments[slot], elements.matrix, tile);
}

void NormChunk::keep_exponentials(std::int64_t widest) {
  const std::int64_t size = chunk_.members * shape_.width;
  const bool fits = !context_.device && size <= 4 * kChunkElements &&
                    shape_.width <= std::min(widest, context_.piece_limit);
  const Matrix room =
      fits ? Matrix::dense(scratch_.take(size), chunk_.members, shape_.width) : Matrix{};
  describe(arguments[Slot::saved], room, {0, 0, room.rows, room.width});
}

Cells NormChunk::statistics(float* saved) {
  if (saved != nullptr) return {saved, {0, shape_.sets(), 0, shape_.groups}};
  return {scratch_.take(groups_.images * groups_.members), groups_};
}

void NormChunk::describe_statistics(Slot slot, const Cells& cells) {
  if (cells.data == nullptr) return describe(arguments[slot], nullptr, {{0, 1}, {0, 0}});
  describe(arguments[slot], cells.at(groups_.member, 0, groups_.image),
           {{groups_.members, 1}, {groups_.images, cells.chunk.members}});
}

/// An absent vector gets an extent of 0.
void NormChunk::describe_channels(Slot slot, const float* values, std::int64_t first,
                                  std::int64_t count) {
  if (values == nullptr) return describe(arguments[slot], nullptr, {{0, 1}});
  const float* start = shape_.is_widened
                           ? spread(statistics(const_cast<float*>(values))).at(first, 0, 0)
                           : values + first;
  describe(arguments[slot], start, {{count, 1}});
}

Cells NormChunk::spread(const Cells& per_group) {
  const std::int64_t size = shape_.group_size, groups = groups_.members;
  if (size == 1 || per_group.data == nullptr) return per_group;
  const Cells per_member{scratch_.take(chunk_.images * chunk_.members), chunk_};
  Arguments own;  // this may come in the middle of describing another kernel's
  const float* values = per_group.at(groups_.member, 0, groups_.image);
  if (shape_.is_interleaved) {
    describe(own[Slot::x], values, {{groups, 1}, {size, 0}});
    describe(own[Slot::y], per_member.data, {{1, 1}, {groups, 1}, {size, groups}});
  } else {
    describe(own[Slot::x], values, {{groups, 1}, {chunk_.images, per_group.chunk.members}});
    describe(own[Slot::y], per_member.data,
             {{size, 1}, {groups, size}, {chunk_.images, chunk_.members}});
  }
  context_.run(worker_, *spreader_, own, 0, kNormGrain);
  return per_member;
}

/// The activation's arithmetic hides the wait for the next chunk, unless both would not fit the
/// cache.
int NormChunk::lead(const Tile& tile) const {
  constexpr std::int64_t kNear = 2048;
  if (tile.images * tile.rows * tile.width > 2 * kChunkElements)
    return static_cast<int>(ceil_div(kNear, tile.width));
  return static_cast<int>(tile.rows * (shape_.op == Op::batch_norm ? 1 : tile.images));
}

void NormChunk::sweep(const NormStage& stage, const Sweep& operands) {
  const int span = stage.span();
  shape_.for_each_tile(chunk_, context_.piece_limit, [&](const Tile& tile) {
    // The first of the tile's rows or columns, and how many it has.
    const auto along = [&](Form form) {
      return form == Form::rows ? std::pair(tile.row, tile.rows)
                                : std::pair(tile.line * shape_.width + tile.column, tile.width);
    };
    for (const auto& [slot, elements] : operands.tensors) describe_elements(slot, elements, tile);

    const auto [member, members] = along(shape_.form);
    const bool by_image = shape_.op == Op::group_norm;
    for (const auto& [slot, cells] : operands.per_member) {
      describe(arguments[slot], cells.at(member, 0, by_image ? tile.image : 0),
               {{members, 1}, {tile.images, by_image ? cells.chunk.members : 0}});
    }

    const auto [kept, count] = along(stage.form);
    Slot slot = Slot::sums;
    for (const Cells& sums : operands.sums) {
      const bool by_rows = stage.form == Form::rows;
      const std::int64_t block =
          by_rows ? tile.line * ceil_div(shape_.width, span) + tile.column / span : tile.row / span;
      describe(arguments[std::exchange(slot, slot + 1)], sums.at(kept, block, tile.image),
               {{count, 1},
                {ceil_div(by_rows ? tile.width : tile.rows, span), sums.chunk.members},
                {tile.images, sums.blocks * sums.chunk.members}});
    }

    if (operands.parameters != nullptr) {
      operands.parameters->describe(arguments, 0, count, Form::rows);
      for (Slot next = Slot::parameter;
           const Parameters::Entry& parameter : operands.parameters->entries()) {
        if (parameter.spread.count > 1) describe_channels(next, parameter.values, kept, count);
        next = next + 1;
      }
      describe_channels(Slot::weight, operands.weight, kept, count);
      describe_channels(Slot::bias, operands.bias, kept, count);
      arguments.positions = shape_.positions(tile);
      arguments[Integer::lead] = lead(tile);
    }
    arguments[Integer::block] = stage.summation.terms;
    context_.run(worker_, *stage.kernel, arguments,
                 static_cast<double>(tile.images * tile.rows * tile.width), kNormGrain);
  });
}

void NormChunk::finish(const NormStage& stage, const NormStage* source, std::span<const Cells> sums,
                       Bindings<Cells> per_group, const float* weight) {
  // To batch norm, the images are just more blocks.
  const std::int64_t blocks =
      source == nullptr ? 1 : sums[0].blocks * (shape_.op == Op::batch_norm ? chunk_.images : 1);
  const Chunk& summed = source == nullptr ? groups_ : chunk_;
  Slot next = Slot::sums;
  for (const Cells& cells : sums) {
    const bool is_present = cells.data != nullptr;
    describe(arguments[std::exchange(next, next + 1)], cells.at(summed.member, 0, summed.image),
             {{is_present ? summed.members : 0, 1},
              {blocks, cells.chunk.members},
              {groups_.images, cells.blocks * cells.chunk.members}});
  }
  for (const auto& [slot, cells] : per_group) describe_statistics(slot, cells);
  describe_channels(Slot::weight, weight, chunk_.member, chunk_.members);

  arguments[Integer::block] = source == nullptr ? 1 : source->span();
  arguments[Integer::length] = source == nullptr ? 1 : static_cast<int>(shape_.length());
  arguments[Integer::terms] = source == nullptr ? 1 : static_cast<int>(shape_.terms());
  const auto size = source == nullptr ? 1 : static_cast<int>(shape_.group_size);
  arguments[Integer::group_size] = size;
  arguments[Integer::group_step] = shape_.is_interleaved ? 1 : size;
  arguments[Integer::member_step] = shape_.is_interleaved ? static_cast<int>(shape_.groups) : 1;
  constexpr std::int64_t kCostOfASum = 4;
  context_.run(worker_, *stage.kernel, arguments,
               static_cast<double>(kCostOfASum * blocks * chunk_.members * groups_.images),
               kNormGrain);
}

}  // namespace lull::detail
