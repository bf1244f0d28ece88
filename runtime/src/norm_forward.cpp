#include "norm_call.h"

namespace lull::detail {

class NormCall::Forward {
 public:
  /// Checks the operands and finds the kernels. It writes nothing.
  Forward(NormCall& call, const NormOperands& given, const Parameters& parameters)
      : call_(call),
        given_(given),
        parameters_(parameters),
        running_{check_running("running_mean", given.running_mean),
                 check_running("running_var", given.running_var)},
        y_(call.checker_.output("y", given.y, call.like_x_, /*replaceable=*/1)),
        center_(call.check_statistic(Slot::center, given.center, Use::output)),
        scale_(call.check_statistic(Slot::scale, given.scale, Use::output)) {
    call.settle({y_}, {center_, scale_}, parameters);
    const NormShape& shape = call.shape_;
    moments_ = call.find_if(given.measures, Pass::moments, shape.form);
    statistics_ = call.find(Pass::statistics, Form::columns);
    apply_ = call.find(Pass::forward, shape.channel_form(), &parameters);
  }

  [[nodiscard]] bool writes_anything() const {
    return y_.size() > 0 || center_ != nullptr || scale_ != nullptr;
  }

  void run(NormChunk& chunk) const {
    // Only with one block to a row is its pivot the row's maximum.
    if (call_.shape_.op == Op::softmax) chunk.keep_exponentials(moments_.span());
    const auto [center, scale, offset] = find_statistics(chunk);
    if (y_.size() == 0) return;
    chunk.sweep(apply_, {.tensors = {{Slot::x, call_.x_}, {Slot::y, y_}},
                         .per_member = {{Slot::center, chunk.spread(center)},
                                        {Slot::scale, chunk.spread(scale)},
                                        {Slot::offset, chunk.spread(offset)}},
                         .parameters = &parameters_,
                         .weight = call_.weight_,
                         .bias = call_.bias_});
  }

 private:
  Cells check_running(const char* name, const Tensor& tensor) {
    require(given_.measures || tensor.is_present(), name,
            ": expected a tensor for inference, got none");
    const NormShape& shape = call_.shape_;
    return {call_.check_vector(name, tensor, shape.weight_shape,
                               given_.measures ? Use::output : Use::input),
            {0, 1, 0, shape.groups}};
  }

  [[nodiscard]] std::array<Cells, 3> find_statistics(NormChunk& chunk) const {
    // Running statistics are the moments of one term. With no terms, all count as 0.
    std::array<Cells, 3> sums{};
    std::array<Cells, 2> updated{};
    const bool measures = given_.measures && y_.size() > 0;
    if (measures) {
      for (Cells& cells : sums) cells = chunk.take_sums(moments_);
      chunk.sweep(moments_, {.tensors = {{Slot::x, call_.x_}}, .sums = sums});
      updated = running_;
    } else if (!given_.measures) {
      sums = {running_[0], {}, running_[1]};
    }

    const std::array found{chunk.statistics(center_), chunk.statistics(scale_), chunk.statistics()};
    chunk.arguments[Real::eps] = given_.eps;
    chunk.arguments[Real::momentum] = given_.momentum;
    chunk.finish(statistics_, measures ? &moments_ : nullptr, sums,
                 {{Slot::center, found[0]},
                  {Slot::scale, found[1]},
                  {Slot::offset, found[2]},
                  {Slot::x, updated[0]},
                  {Slot::x + 1, updated[1]},
                  {Slot::running, updated[0]},
                  {Slot::running + 1, updated[1]}});
    return found;
  }

  NormCall& call_;
  const NormOperands& given_;
  const Parameters& parameters_;
  std::array<Cells, 2> running_;
  Matrix y_;
  float *center_, *scale_;
  NormStage moments_, statistics_, apply_;
};

void NormCall::forward(const NormShape& shape, const NormOperands& given,
                       const ActivationView& act) {
  require(given.eps >= 0, "eps: expected 0 or more, got ", given.eps);
  require(given.momentum >= 0 && given.momentum <= 1, "momentum: expected 0 to 1, got ",
          given.momentum);
  check_weights(shape, given);
  const Parameters parameters(checker_, act, like_x_.shape, shape.channels);
  const Forward pass(*this, given, parameters);

  // A chunk computes what depends on the column once, so it takes several rows if they are short.
  constexpr std::int64_t kRows = 16;
  if (pass.writes_anything())
    run_on_chunks(shape_.terms() * kRows <= 4 * kChunkElements ? kRows : 1, pass);

  const bool trains = shape.op == Op::batch_norm ? given.measures : given.scale.is_present();
  if (context_.recorder)
    context_.recorder->add(shape.record(x_.dtype, trains ? "training" : "forward"), parameters);
}

}  // namespace lull::detail
