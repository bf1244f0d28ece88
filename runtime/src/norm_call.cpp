#include "norm_call.h"

#include "fold.h"

namespace lull::detail {
namespace {

/// A chunk computes what depends on the column once, so it takes this many rows if they are short.
constexpr std::int64_t kRowsPerChunk = 16;

/// Narrower strips of a channels-last tensor would stream badly.
constexpr std::int64_t kColumnsPerChunk = 1024;

}  // namespace

NormCall::NormCall(ContextState& context, Table<Kernel> kernels, const Tensor& x)
    : context_(context),
      kernels_(kernels),
      checker_(context.device.get()),
      like_x_{x.shape(), x.dtype()},
      x_(checker_.input("x", x)) {}

float* NormCall::check_vector(const char* name, const Tensor& tensor, const Shape& shape,
                              bool is_output) {
  if (!tensor.is_present()) return nullptr;
  const Expected expected{shape, DType::f32};
  const Matrix matrix =
      is_output ? checker_.output(name, tensor, expected) : checker_.input(name, tensor, expected);
  require_dense(name, matrix);
  return reinterpret_cast<float*>(matrix.data);
}

float* NormCall::check_statistic(Slot which, const Tensor& tensor, bool is_output) {
  const bool is_softmax = shape_.op == Op::softmax;
  const char* name =
      which == Slot::center ? (is_softmax ? "max" : "mean") : (is_softmax ? "rsum" : "rstd");
  require(is_output || tensor.is_present(), name,
          ": expected what the forward pass saved, got none");
  float* values = check_vector(name, tensor, tensor.shape(), is_output);
  require(!tensor.is_present() || product_from(tensor.shape(), 0) == shape_.statistics(), name,
          ": expected ", shape_.statistics(), " values, got ", tensor.shape());
  return values;
}

void NormCall::check_weights(const NormShape& shape, const NormOperands& given) {
  shape_ = shape;
  if (given.measures && shape.statistics() > 0)
    require_summable("x", shape.terms() * shape.group_size);
  weight_ = check_vector("weight", given.weight, shape.weight_shape, /*is_output=*/false);
  bias_ = check_vector("bias", given.bias, shape.weight_shape, /*is_output=*/false);
}

NormStage NormCall::find(Pass pass, Form form, const Parameters* parameters) const {
  const Kernel& kernel = context_.find(
      kernels_, {.op = shape_.op,
                 .pass = pass,
                 .activation = parameters != nullptr ? parameters->name() : Identity::kName,
                 .dtype = reads_tensors(shape_.op, pass) ? x_.dtype : DType::f32,
                 .form = form});
  if (parameters != nullptr) parameters->check_against(kernel);
  return {&kernel, form, summation_for(x_.dtype, context_.device != nullptr)};
}

template <class Stages>
void NormCall::for_each_chunk(std::int64_t row_unit, const Stages& stages) {
  const std::int64_t unit =
      !has_images(shape_.op) ? row_unit
      : shape_.form == Form::rows
          ? 1
          : ceil_div(kColumnsPerChunk, std::max<std::int64_t>(shape_.group_size, 1));
  const auto cut = [&](std::int64_t elements, int threads) {
    return Chunks(shape_, elements, unit, threads, context_.piece_limit);
  };
  int jobs = context_.threads_for(static_cast<double>(x_.size()), kNormGrain);
  Chunks chunks = cut(kChunkElements, jobs);

  // Too few chunks would leave threads idle. Then each stage in turn is shared out instead.
  if (context_.device || 5 * chunks.count() < 4 * ceil_div(chunks.count(), jobs) * jobs) {
    chunks = cut(INT64_MAX, jobs = 1);
  }
  context_.share(chunks.count(), jobs, [&](Worker& worker, std::int64_t index) {
    NormChunk chunk(context_, worker, shape_, chunks[index]);
    stages(chunk);
  });
}

void NormCall::forward(const NormShape& shape, const NormOperands& given,
                       const ActivationView& act) {
  require(given.eps >= 0, "eps: expected 0 or more, got ", given.eps);
  require(given.momentum >= 0 && given.momentum <= 1, "momentum: expected 0 to 1, got ",
          given.momentum);
  checker_.allow_in_place();
  check_weights(shape, given);
  const Parameters parameters(checker_, act, like_x_.shape, shape.channels);
  std::array<Cells, 2> running;
  for (const auto& [cells, name, tensor] :
       {std::tuple(&running[0], "running_mean", &given.running_mean),
        std::tuple(&running[1], "running_var", &given.running_var)}) {
    require(given.measures || tensor->is_present(), name,
            ": expected a tensor for inference, got none");
    *cells = {check_vector(name, *tensor, shape.weight_shape, given.measures),
              {0, 1, 0, shape.groups}};
  }
  const Matrix y = checker_.output("y", given.y, like_x_);
  float* const center = check_statistic(Slot::center, given.center, /*is_output=*/true);
  float* const scale = check_statistic(Slot::scale, given.scale, /*is_output=*/true);
  shape_.settle(x_.width, x_.is_dense() && y.is_dense(), parameters.draws());

  const NormStage moments = given.measures ? find(Pass::moments, shape_.form) : NormStage{};
  const NormStage statistics = find(Pass::statistics, Form::columns);
  const NormStage spread = shape_.group_size > 1 ? find(Pass::spread, Form::columns) : NormStage{};
  const NormStage apply = find(Pass::forward, shape_.channel_form(), &parameters);
  const bool measures = given.measures && x_.size() > 0;
  const bool is_short = shape_.terms() * kRowsPerChunk <= 4 * kChunkElements;

  for_each_chunk(is_short ? kRowsPerChunk : 1, [&](NormChunk& chunk) {
    // Only with one block to a row is its pivot the row's maximum.
    if (shape.op == Op::softmax) chunk.keep_exponentials(moments.span());

    // Running statistics are the moments of one term. With no terms, all count as 0.
    std::array<Cells, 3> sums{};
    if (!given.measures) sums = {running[0], {}, running[1]};
    if (measures) {
      for (Cells& cells : sums) cells = chunk.take_sums(moments);
      chunk.sweep(moments, {.tensors = {{Slot::x, x_}}, .sums = sums});
    }

    const std::array found{chunk.statistics(center), chunk.statistics(scale), chunk.statistics()};
    const std::array<Cells, 2> updated = measures ? running : std::array<Cells, 2>{};
    chunk.arguments[Real::eps] = given.eps;
    chunk.arguments[Real::momentum] = given.momentum;
    chunk.finish(statistics, measures ? &moments : nullptr, sums,
                 {{Slot::center, found[0]},
                  {Slot::scale, found[1]},
                  {Slot::offset, found[2]},
                  {Slot::x, updated[0]},
                  {Slot::x + 1, updated[1]},
                  {Slot::running, updated[0]},
                  {Slot::running + 1, updated[1]}});
    if (x_.size() == 0) return;

    chunk.sweep(apply, {.tensors = {{Slot::x, x_}, {Slot::y, y}},
                        .per_member = {{Slot::center, chunk.spread(spread, found[0])},
                                       {Slot::scale, chunk.spread(spread, found[1])},
                                       {Slot::offset, chunk.spread(spread, found[2])}},
                        .parameters = &parameters,
                        .weight = weight_,
                        .bias = bias_});
  });
  const bool trains = shape.op == Op::batch_norm ? given.measures : scale != nullptr;
  if (context_.recorder)
    context_.recorder->add(shape.record(x_.dtype, trains ? "training" : "forward"), parameters);
}

void NormCall::backward(const NormShape& shape, const NormOperands& given,
                        const ActivationView& act) {
  const Op op = shape.op;
  check_weights(shape, given);
  float* const center = op == Op::rms_norm
                            ? nullptr
                            : check_statistic(Slot::center, given.center, /*is_output=*/false);
  float* const scale = check_statistic(Slot::scale, given.scale, /*is_output=*/false);
  const Matrix dy = checker_.input("dy", given.dy, like_x_);
  Parameters parameters(checker_, act, like_x_.shape, shape.channels);
  const Matrix dx = checker_.optional_output("dx", given.gradients.dx, like_x_);
  const std::array affine{
      check_vector("dbias", given.gradients.dbias, shape.weight_shape, /*is_output=*/true),
      check_vector("dweight", given.gradients.dweight, shape.weight_shape, /*is_output=*/true)};
  parameters.check_gradients(checker_, x_.size());
  const bool folds = affine[0] != nullptr || affine[1] != nullptr || parameters.wants_gradients();
  if (folds && x_.size() > 0) require_summable("dweight", x_.size() / shape.channels.count);
  if (!folds && !dx.is_present) return;
  shape_.settle(x_.width, x_.is_dense() && dy.is_dense() && dx.is_dense(), parameters.draws());

  // The first stage leaves the part of dx that does not pass through the statistics, in f32.
  Matrix direct = dx;
  if (dx.is_present && dx.dtype != DType::f32)
    direct = Matrix::dense(context_.take_scratch(dx.size()), dx.rows, dx.width);
  const bool corrects = dx.is_present && given.measures;
  const bool has_last_stage = corrects || direct.data != dx.data;

  const NormStage first =
      find(parameters.or_with_gradients(Pass::backward), shape_.channel_form(), &parameters);
  const NormStage spread = shape_.group_size > 1 ? find(Pass::spread, Form::columns) : NormStage{};
  const NormStage projections =
      corrects && !has_images(op) ? find(Pass::projections, Form::rows) : NormStage{};
  const NormStage corrections = corrects ? find(Pass::corrections, Form::columns) : NormStage{};
  const NormStage last = has_last_stage ? find(Pass::input_gradient, shape_.form) : NormStage{};
  std::optional<Fold> fold;
  if (folds) fold.emplace(context_);

  // For each channel, partial sums for dbias and dweight, and then for the activation's parameters.
  const int own_sums = op == Op::softmax ? 0 : 2;
  const std::int64_t channels = shape_.channels.count;
  const std::int64_t blocks = shape_.blocks(first.form, first.span());
  std::array<Cells, kMaxSums> storage;
  const auto sums = std::span(storage).first(own_sums + parameters.sum_count(*first.kernel));
  for (Cells& cells : sums) {
    cells = {static_cast<float*>(context_.take_scratch(shape_.images * blocks * channels)),
             {0, shape_.images, 0, channels},
             blocks};
  }

  const auto stages = [&](NormChunk& chunk) {
    if (op == Op::softmax) chunk.keep_exponentials();
    const Cells rstd = chunk.statistics(scale);
    const std::array saved{
        center == nullptr ? Cells{} : chunk.spread(spread, chunk.statistics(center)),
        chunk.spread(spread, rstd)};
    chunk.sweep(first, {.tensors = {{Slot::x, x_}, {Slot::dy, dy}, {Slot::y, direct}},
                        .per_member = {{Slot::center, saved[0]}, {Slot::scale, saved[1]}},
                        .sums = sums,
                        .parameters = &parameters,
                        .weight = weight_,
                        .bias = bias_});
    if (!has_last_stage) return;

    std::array<Cells, 2> terms{};
    if (corrects) {
      std::array along{storage[0], storage[1]};
      if (!has_images(op)) {
        along = {chunk.take_sums(projections), chunk.take_sums(projections)};
        chunk.sweep(projections, {.tensors = {{Slot::x, x_}, {Slot::dy, direct}},
                                  .per_member = {{Slot::center, saved[0]}, {Slot::scale, saved[1]}},
                                  .sums = along});
      }
      terms = {chunk.statistics(), chunk.statistics()};
      chunk.finish(
          corrections, has_images(op) ? &first : &projections, along,
          {{Slot::scale, rstd}, {Slot::correction, terms[0]}, {Slot::correction + 1, terms[1]}},
          has_images(op) ? weight_ : nullptr);
    }
    chunk.sweep(
        last, {.tensors = {{Slot::x, corrects ? x_ : Matrix{}}, {Slot::dy, direct}, {Slot::y, dx}},
               .per_member = {{Slot::center, saved[0]},
                              {Slot::scale, saved[1]},
                              {Slot::correction, chunk.spread(spread, terms[0])},
                              {Slot::correction + 1, chunk.spread(spread, terms[1])}}});
  };
  if (x_.size() > 0) for_each_chunk(first.summation.terms, stages);

  for (int i = 0; i < std::ssize(sums); ++i) {
    const Parameters::Entry* parameter =
        i < own_sums ? nullptr : &parameters.of_sum(*first.kernel, i - own_sums);
    float* const totals = parameter == nullptr ? affine[i] : parameter->gradient;
    const std::int64_t count = parameter == nullptr ? channels : parameter->spread.count;
    if (totals != nullptr && count > 0)
      (*fold)(sums[i].data, shape_.images * blocks * channels / count, count, 1, totals);
  }
  if (context_.recorder) context_.recorder->add(shape.record(x_.dtype, "backward"), parameters);
}

}  // namespace lull::detail
