#include "sweeps/norm_chunk.h"

namespace lull::detail {

NormChunk::NormChunk(ContextState& context, Worker& worker, const NormInputs& call,
                     const NormPlan& plan, const Chunk& chunk, const Kernel* spread)
    : context_(context),
      worker_(worker),
      call_(call),
      view_(call.view),
      plan_(plan),
      spread_(spread),
      chunk_(chunk),
      groups_(chunk),
      scratch_(context.scratch_of(worker)) {
  if (view_.op == Op::batch_norm) groups_.images = 1;
  if (view_.group_size == 0) {  // no channels, so one chunk
    groups_.members = view_.groups;
  } else if (view_.group_size > 1) {
    groups_.member /= view_.group_size;
    groups_.members /= view_.group_size;
  }
}

Cells NormChunk::take_sums(const SweepKernel& sweep) {
  const std::int64_t blocks = view_.blocks(sweep.form, sweep.span());
  return {scratch_.take(chunk_.images * blocks * chunk_.members), chunk_, blocks};
}

Elements NormChunk::take_elements() {
  const std::int64_t size = chunk_.images * chunk_.members * view_.length() * view_.lines;
  return {Matrix::dense(scratch_.take(size), 1, size), /*is_own=*/true};
}

Elements NormChunk::take_exponentials() {
  const bool fits = view_.op == Op::softmax && chunk_.members * view_.width <= plan_.kept_elements;
  return fits ? take_elements() : Elements();
}

Cells NormChunk::statistics(float* saved) {
  if (saved != nullptr) return {saved, {0, view_.sets(), 0, view_.groups}};
  return {scratch_.take(groups_.images * groups_.members), groups_};
}

Cells NormChunk::spread(const Cells& per_group) {
  const std::int64_t size = view_.group_size, count = groups_.members;
  if (size == 1 || per_group.data == nullptr) return per_group;
  const Cells per_member{scratch_.take(chunk_.images * chunk_.members), chunk_};
  // Interleaved members lie as if each were a set of its own, with the same values as the others.
  SpreadArguments arguments =
      view_.is_interleaved
          ? SpreadArguments{.per_group = {groups(per_group).data, count, {{{size, 0}}}},
                            .per_member = {per_member.data, 1, {{{count, 1}, {size, count}}}}}
          : SpreadArguments{
                .per_group = groups(per_group),
                .per_member = {
                    per_member.data, size, {{{count, size}, {chunk_.images, chunk_.members}}}}};
  run(*spread_, arguments, 0);
  return per_member;
}

Buffer<2> NormChunk::groups(const Cells& per_group) const {
  return {per_group.at(groups_.member, 0, groups_.image),
          groups_.members,
          {{{groups_.images, per_group.chunk.members}}}};
}

Buffer<1> NormChunk::channels(const float* values, const Range& range) {
  if (values == nullptr) return {};
  if (!view_.is_lengthened) return {values + range.first, range.count};
  return {spread(statistics(const_cast<float*>(values))).at(range.first, 0, 0), range.count};
}

/// To batch norm, the images are just more blocks.
std::int64_t NormChunk::block_count(const SweepKernel* source) const {
  if (source == nullptr) return 1;
  return view_.blocks(source->form, source->span()) *
         (view_.op == Op::batch_norm ? chunk_.images : 1);
}

Grouping NormChunk::grouping(const SweepKernel* source) const {
  if (source == nullptr) return {};
  const auto size = static_cast<int>(view_.group_size);
  return {.block_count = static_cast<int>(block_count(source)),
          .block_length = source->span(),
          .line_length = static_cast<int>(view_.length()),
          .member_terms = static_cast<int>(view_.terms()),
          .group_size = size,
          .group_step = view_.is_interleaved ? 1 : size,
          .member_step = view_.is_interleaved ? static_cast<int>(view_.groups) : 1};
}

Buffer<3> NormChunk::partials(const Cells& sums, const SweepKernel* source) const {
  const Chunk& summed = source == nullptr ? groups_ : chunk_;
  return {sums.at(summed.member, 0, summed.image),
          summed.members,
          {{{block_count(source), sums.chunk.members},
            {groups_.images, sums.blocks * sums.chunk.members}}}};
}

/// The box's rows, or its columns.
Range NormChunk::Run::along(Form form) const {
  return form == Form::rows ? Range{box.row, box.rows}
                            : Range{box.line * chunk.view_.width + box.column, box.width};
}

Buffer<3> NormChunk::Run::elements(const Elements& elements) const {
  const Matrix& matrix = elements.matrix;
  if (!matrix.is_present) return {};
  const NormView& view = chunk.view_;
  std::int64_t rows = view.rows, width = view.width;
  Box at = box;
  if (elements.is_local) {
    (view.form == Form::rows ? rows : width) = chunk.chunk_.members;
    (view.form == Form::rows ? at.row : at.column) -= chunk.chunk_.member;
    at.image -= chunk.chunk_.image;
  }
  const std::int64_t step = matrix.is_dense() ? width : matrix.stride;
  const std::int64_t first = ((at.image * rows + at.row) * view.lines + at.line) * step + at.column;
  return {matrix.at(0, first),
          at.width,
          {{{at.rows, view.lines * step}, {at.images, rows * view.lines * step}}}};
}

Buffer<2> NormChunk::Run::members(const Cells& per_member) const {
  const auto [first, count] = along(chunk.view_.form);
  const bool by_image = chunk.view_.op == Op::group_norm;
  return {per_member.at(first, 0, by_image ? box.image : 0),
          count,
          {{{box.images, by_image ? per_member.chunk.members : 0}}}};
}

Buffer<3> NormChunk::Run::sums(const Cells& partial) const {
  if (partial.data == nullptr) return {};
  const auto [first, count] = along(sweep.form);
  const int span = sweep.span();
  const bool by_rows = sweep.form == Form::rows;
  const std::int64_t block =
      by_rows ? box.line * ceil_div(chunk.view_.width, span) + box.column / span : box.row / span;
  return {partial.at(first, block, box.image),
          count,
          {{{ceil_div(by_rows ? box.width : box.rows, span), partial.chunk.members},
            {box.images, partial.blocks * partial.chunk.members}}}};
}

void NormChunk::Run::describe(NormEpilogue& epilogue) const {
  const NormInputs& call = chunk.call_;
  const Range range = along(sweep.form);
  epilogue.weight = chunk.channels(call.weight, range);
  epilogue.bias = chunk.channels(call.bias, range);
  call.parameters->describe(
      epilogue.act, call.view.positions(box),
      [&](const Parameters::Entry& entry) { return chunk.channels(entry.values, range); });

  // The activation's arithmetic hides the wait for the next chunk. If the cache would not hold both
  // chunks, it looks only a little ahead.
  constexpr std::int64_t kNearElements = 2048;
  const bool holds_both = box.images * box.rows * box.width <= chunk.plan_.prefetched_elements;
  epilogue.prefetch_rows =
      static_cast<int>(holds_both ? box.rows * (call.view.op == Op::batch_norm ? 1 : box.images)
                                  : ceil_div(kNearElements, box.width));
}

}  // namespace lull::detail
