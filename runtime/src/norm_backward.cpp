#include "fold.h"
#include "norm_call.h"

namespace lull::detail {

class NormCall::Backward {
 public:
  /// Checks the operands. It writes nothing.
  Backward(NormCall& call, const NormOperands& given, const ActivationView& act)
      : call_(call),
        shape_(call.shape_),
        center_(shape_.op == Op::rms_norm
                    ? nullptr
                    : call.check_statistic(Slot::center, given.center, Use::input)),
        scale_(call.check_statistic(Slot::scale, given.scale, Use::input)),
        dy_(call.checker_.input("dy", given.dy, call.like_x_)),
        parameters_(call.checker_, act, call.like_x_.shape, shape_.channels),
        dx_(call.checker_.optional_output("dx", given.gradients.dx, call.like_x_)),
        affine_{call.check_vector("dbias", given.gradients.dbias, shape_.weight_shape, Use::output),
                call.check_vector("dweight", given.gradients.dweight, shape_.weight_shape,
                                  Use::output)},
        corrects_(dx_.is_present && given.measures) {
    parameters_.check_gradients(call.checker_, dy_.size());
    if (folds() && dy_.size() > 0) require_summable("dweight", dy_.size() / shape_.channels.count);
  }

  [[nodiscard]] bool writes_anything() const { return dx_.is_present || folds(); }
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }

  /// Finds the kernels, and the scratch that outlives a chunk. Returns the rows in a partial sum.
  int plan() {
    call_.settle({dy_, dx_}, {center_, scale_}, parameters_);
    first_ = call_.find(parameters_.or_with_gradients(Pass::backward), shape_.channel_form(),
                        &parameters_);
    projections_ =
        call_.find_if(corrects_ && !has_images(shape_.op), Pass::projections, Form::rows);
    corrections_ = call_.find_if(corrects_, Pass::corrections);
    last_ = call_.find_if(corrects_ || rounds(), Pass::input_gradient, shape_.form);
    if (folds()) fold_.emplace(call_.context_);

    const std::int64_t blocks = shape_.blocks(first_.form, first_.span());
    const Chunk whole{0, shape_.images, 0,
                      shape_.is_widened ? shape_.width : shape_.channels.count};
    sums_ = std::span(storage_).first(own_sums() + parameters_.sum_count(*first_.kernel));
    for (Cells& cells : sums_)
      cells = {
          static_cast<float*>(call_.context_.take_scratch(whole.images * blocks * whole.members)),
          whole, blocks};
    return first_.summation.terms;
  }

  void run(NormChunk& chunk) const {
    if (shape_.op == Op::softmax) chunk.keep_exponentials();
    const Cells center = center_ == nullptr ? Cells{} : chunk.spread(chunk.statistics(center_));
    const Cells scale = chunk.spread(chunk.statistics(scale_));
    // The part of dx that does not pass through the statistics. It waits for the rest in f32.
    const NormChunk::Elements direct = rounds() ? chunk.take_elements() : dx_;
    chunk.sweep(first_, {.tensors = {{Slot::x, call_.x_}, {Slot::dy, dy_}, {Slot::y, direct}},
                         .per_member = {{Slot::center, center}, {Slot::scale, scale}},
                         .sums = sums_,
                         .parameters = &parameters_,
                         .weight = call_.weight_,
                         .bias = call_.bias_});
    if (last_.kernel == nullptr) return;

    const auto [constant, linear] =
        corrects_ ? find_corrections(chunk, direct, center, scale) : std::array<Cells, 2>{};
    chunk.sweep(last_, {.tensors = {{Slot::x, corrects_ ? call_.x_ : Matrix{}},
                                    {Slot::dy, direct},
                                    {Slot::y, dx_}},
                        .per_member = {{Slot::center, center},
                                       {Slot::scale, scale},
                                       {Slot::correction, chunk.spread(constant)},
                                       {Slot::correction + 1, chunk.spread(linear)}}});
  }

  /// After all chunks.
  void fold_sums() const {
    const auto fold = [&](const Cells& sums, std::int64_t count, float* totals) {
      const std::int64_t size = sums.chunk.images * sums.blocks * sums.chunk.members;
      const std::int64_t inner =
          shape_.is_widened && !shape_.is_interleaved ? shape_.group_size : 1;
      if (totals != nullptr && count > 0)
        (*fold_)(sums.data, size / (count * inner), count, inner, totals);
    };
    for (int i = 0; i < own_sums(); ++i) fold(sums_[i], shape_.channels.count, affine_[i]);
    for (int i = own_sums(); i < std::ssize(sums_); ++i) {
      const Parameters::Entry& parameter = parameters_.of_sum(*first_.kernel, i - own_sums());
      fold(sums_[i], parameter.spread.count, parameter.gradient);
    }
  }

 private:
  [[nodiscard]] int own_sums() const { return shape_.op == Op::softmax ? 0 : 2; }
  [[nodiscard]] bool rounds() const { return dx_.is_present && dx_.dtype != DType::f32; }
  [[nodiscard]] bool folds() const {
    return affine_[0] != nullptr || affine_[1] != nullptr || parameters_.wants_gradients();
  }

  /// Where statistics are made of channels, the channels' sums serve. Rows need sums of their own.
  [[nodiscard]] std::array<Cells, 2> find_corrections(NormChunk& chunk,
                                                      const NormChunk::Elements& direct,
                                                      const Cells& center,
                                                      const Cells& scale) const {
    const bool by_channel = has_images(shape_.op);
    std::array sums{storage_[0], storage_[1]};
    if (!by_channel) {
      sums = {chunk.take_sums(projections_), chunk.take_sums(projections_)};
      chunk.sweep(projections_, {.tensors = {{Slot::x, call_.x_}, {Slot::dy, direct}},
                                 .per_member = {{Slot::center, center}, {Slot::scale, scale}},
                                 .sums = sums});
    }
    const std::array terms{chunk.statistics(), chunk.statistics()};
    chunk.finish(corrections_, by_channel ? &first_ : &projections_, sums,
                 {{Slot::scale, chunk.statistics(scale_)},
                  {Slot::correction, terms[0]},
                  {Slot::correction + 1, terms[1]}},
                 by_channel ? call_.weight_ : nullptr);
    return terms;
  }

  NormCall& call_;
  const NormShape& shape_;
  float *center_, *scale_;
  Matrix dy_;
  Parameters parameters_;
  Matrix dx_;
  std::array<float*, 2> affine_;  // dbias and dweight
  bool corrects_;                 // whether a part of dx passes through the statistics

  NormStage first_, projections_, corrections_, last_;
  std::optional<Fold> fold_;
  std::array<Cells, kMaxSums> storage_;
  std::span<Cells> sums_;  // of each channel: for `affine_`, then for the activation's parameters
};

void NormCall::backward(const NormShape& shape, const NormOperands& given,
                        const ActivationView& act) {
  check_weights(shape, given);
  Backward pass(*this, given, act);
  if (!pass.writes_anything()) return;
  const int row_unit = pass.plan();
  if (x_.size() > 0) run_on_chunks(row_unit, pass);
  pass.fold_sums();
  if (context_.recorder)
    context_.recorder->add(shape.record(x_.dtype, "backward"), pass.parameters());
}

}  // namespace lull::detail
