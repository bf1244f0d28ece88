// for each chunk, on the plan's threads
//   activation → projections → corrections → input_gradient
// fold the channels' partial sums into the gradients
#include "sweeps/norm_stages.h"

namespace lull::detail {
namespace {

using Run = NormChunk::Run;

/// A dx of 16 bits waits in f32 until its last term is there.
bool rounds(const NormBackwardCall& call) {
  return call.dx.is_present && call.dx.dtype != DType::f32;
}

}  // namespace

BackwardStages::BackwardStages(ContextState& context, const NormBackwardCall& call,
                               const NormChoice& choice)
    : NormStages(context, call, choice), call_(call) {
  const bool corrects = call.dx.is_present && call.measures;
  find_activation(call.parameters->backward_pass());
  if (corrects && !has_images(call.view.op))
    projections_ = find(NormSweep::projections, Form::rows);
  if (corrects) corrections_ = find(NormStep::corrections);
  if (corrects || rounds(call)) input_gradient_ = find(NormSweep::input_gradient, call.view.form);
  if (call.has_sums()) fold_.emplace(context, choice.fold);
}

void BackwardStages::run(const NormPlan& plan) {
  const NormView& view = call_.view;
  const Parameters& parameters = *call_.parameters;
  const auto take_sums = [&] {
    const std::int64_t blocks = view.blocks(activation_.form, activation_.span());
    const Chunk whole{0, view.images, 0, view.is_lengthened ? view.width : view.channels.count};
    const Matrix room = context_.take_scratch(whole.images * blocks, whole.members);
    return Cells{reinterpret_cast<float*>(room.data), whole, blocks};
  };
  if (view.op != Op::softmax) channel_sums_ = {take_sums(), take_sums()};
  for (int i = 0; i < parameters.sum_count(); ++i) parameter_sums_[i] = take_sums();

  if (call_.x.size() > 0) for_each_chunk(plan, [&](NormChunk& chunk) { run(chunk); });

  fold(channel_sums_.constant, view.channels.count, call_.dbias);
  fold(channel_sums_.linear, view.channels.count, call_.dweight);
  for (int i = 0; i < parameters.sum_count(); ++i)
    fold(parameter_sums_[i], parameters.of_sum(i).broadcast.count, parameters.of_sum(i).gradient);
}

void BackwardStages::run(NormChunk& chunk) const {
  const Elements probabilities = chunk.take_exponentials();
  const Cells center =
      call_.center == nullptr ? Cells{} : chunk.spread(chunk.statistics(call_.center));
  const Cells scale = chunk.spread(chunk.statistics(call_.scale));
  // The part of dx that does not pass through the statistics.
  const Elements direct = rounds(call_) ? chunk.take_elements() : call_.dx;
  chunk.sweep(activation_, [&](const Run& run) {
    NormBackwardArguments arguments{
        .normalization = run.normalization(center, scale),
        .dy = run.elements(call_.dy),
        .terms = activation_.summation.terms,
        .direct = run.elements(direct),
        .probabilities = run.elements(probabilities),
        .channel_sums = {run.sums(channel_sums_.constant), run.sums(channel_sums_.linear)}};
    run.describe(arguments.epilogue);
    for (int i = 0; i < call_.parameters->sum_count(); ++i)
      arguments.parameter_sums[i] = run.sums(parameter_sums_[i]);
    return arguments;
  });
  if (input_gradient_.kernel == nullptr) return;

  const Corrections terms =
      corrections_ != nullptr ? correct(chunk, direct, center, scale) : Corrections{};
  chunk.sweep(input_gradient_, [&](const Run& run) {
    return InputGradientArguments{
        .normalization = corrections_ != nullptr
                             ? run.normalization(center, scale)
                             : Normalization{{}, run.members(center), run.members(scale)},
        .direct = run.elements(direct),
        .probabilities = run.elements(probabilities),
        .constant = run.members(terms.constant),
        .linear = run.members(terms.linear),
        .dx = run.elements(call_.dx)};
  });
}

/// Where statistics are made of channels, the channels' sums serve. Rows need sums of their own.
BackwardStages::Corrections BackwardStages::correct(NormChunk& chunk, const Elements& direct,
                                                    const Cells& center, const Cells& scale) const {
  const bool by_channel = has_images(call_.view.op);
  Corrections sums = channel_sums_;
  if (!by_channel) {
    sums = {chunk.take_sums(projections_), chunk.take_sums(projections_)};
    chunk.sweep(projections_, [&](const Run& run) {
      return ProjectionsArguments{.normalization = run.normalization(center, scale),
                                  .direct = run.elements(direct),
                                  .terms = projections_.summation.terms,
                                  .projections = {run.sums(sums.constant), run.sums(sums.linear)}};
    });
  }
  const SweepKernel* source = by_channel ? &activation_ : &projections_;
  const Corrections terms{chunk.statistics(), chunk.statistics()};
  CorrectionsArguments step{
      .projections = {chunk.partials(sums.constant, source), chunk.partials(sums.linear, source)},
      .grouping = chunk.grouping(source),
      .scale = chunk.groups(chunk.statistics(call_.scale)),
      .weight = chunk.channels(by_channel ? call_.weight : nullptr),
      .constant = chunk.groups(terms.constant),
      .linear = chunk.groups(terms.linear)};
  chunk.finish(*corrections_, step);
  return {chunk.spread(terms.constant), chunk.spread(terms.linear)};
}

void BackwardStages::fold(const Cells& sums, std::int64_t count, float* totals) const {
  if (totals == nullptr || count == 0) return;
  const NormView& view = call_.view;
  const std::int64_t size = sums.chunk.images * sums.blocks * sums.chunk.members;
  const std::int64_t inner = view.is_lengthened && !view.is_interleaved ? view.group_size : 1;
  (*fold_)(sums.data, size / (count * inner), count, inner, totals);
}

}  // namespace lull::detail
