#include <numeric>

#include "reference/problem.h"

namespace lull::harness {
namespace {

constexpr double kSumError = 16 * 0x1p-24;
constexpr float kEps = 1e-5F;
constexpr float kMomentum = 0.25F;

/// x is seen as [outer][channels][inner], and for group norm as images of that.
class NormProblem : public Problem {
 public:
  NormProblem(const Call& description, const Arrays& given)
      : Problem(description, given),
        is_softmax_(call.op == Op::softmax),
        is_frozen_(call.op == Op::batch_norm && (call.frozen || call.phase == Phase::forward)),
        x_(add_input("x", call.shape, call.mean - 3, call.mean + 5)) {
    measure_shape();
    if (!is_softmax_ && call.weight) weight_ = &add_vector("weight", -0.5, 2);
    if (!is_softmax_ && call.bias) bias_ = &add_vector("bias", -1, 1);
    if (call.op == Op::batch_norm && (is_frozen_ || call.phase != Phase::backward)) {
      add_vector("running_mean", call.mean, call.mean + 2);
      add_vector("running_var", 2, 9);
    }
    if (call.phase == Phase::backward) {
      set_up_backward();
    } else {
      set_up_forward();
    }
  }

 private:
  struct Statistic {
    double center = 0, variance = 0, scale = 0;
  };
  /// What flows back through a statistic.
  struct Correction {
    Approx constant, linear;
  };

  void measure_shape() {
    const auto& shape = call.shape;
    const bool is_first = has_images(call.op) && call.layout == Layout::channels_first;
    const auto first = is_first ? shape.begin() + 1 : shape.end() - call.dimensions;
    const auto last = first + call.dimensions;
    weight_shape_.assign(first, last);
    outer_ = product_of({shape.begin(), first});
    channels_ = product_of({first, last});
    inner_ = product_of({last, shape.end()});
    area_ = !has_images(call.op) ? 1 : is_first ? inner_ : product_of({shape.begin() + 1, first});

    statistics_ = call.op == Op::batch_norm   ? channels_
                  : call.op == Op::group_norm ? shape[0] * call.groups
                                              : outer_;
    terms_ = statistics_ == 0 ? 0 : x_.size() / statistics_;
  }

  Array& add_vector(const std::string& name, double low, double high) {
    return add_input(name, weight_shape_, low, high, kVector);
  }

  void forget() override {
    measured_.clear();
    corrections_.clear();
  }

  Status pack(Context& /*context*/) override {
    for (const auto& [before, updated] : running_) {
      std::ranges::copy(before->bytes(), updated->bytes().begin());
      updated->upload();
    }
    return {};
  }

  // In the logical order, channels come first.
  [[nodiscard]] std::int64_t position(std::int64_t i) const override {
    return inner_ > 1 ? i
                      : (i / (channels_ * area_) * channels_ + i % channels_) * area_ +
                            i / channels_ % area_;
  }
  [[nodiscard]] std::int64_t at_position(std::int64_t at) const {
    return inner_ > 1 ? at
                      : (at / (channels_ * area_) * area_ + at % area_) * channels_ +
                            at / area_ % channels_;
  }

  [[nodiscard]] std::int64_t channel_of(std::int64_t i) const { return i / inner_ % channels_; }
  [[nodiscard]] std::int64_t statistic_of(std::int64_t i) const {
    return call.op == Op::batch_norm ? channel_of(i) : position(i) / terms_;
  }
  [[nodiscard]] std::int64_t in_channel(std::int64_t channel, std::int64_t k) const {
    return (k / inner_ * channels_ + channel) * inner_ + k % inner_;
  }
  [[nodiscard]] std::int64_t in_statistic(std::int64_t statistic, std::int64_t k) const {
    return call.op == Op::batch_norm ? in_channel(statistic, k)
                                     : at_position(statistic * terms_ + k);
  }

  [[nodiscard]] Statistic measure(std::int64_t index) const {
    std::vector<double> values(is_frozen_ ? 0 : terms_);
    for (std::int64_t k = 0; k < std::ssize(values); ++k) values[k] = x_[in_statistic(index, k)];
    const auto sum = [&](const auto& term) {
      return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(), term);
    };
    Statistic s;
    if (is_softmax_) {
      if (!values.empty()) s.center = std::ranges::max(values);
      s.scale = 1 / sum([&](double x) { return std::exp(x - s.center); });
      return s;
    }
    if (is_frozen_) {
      s = {inputs.at("running_mean")[index], inputs.at("running_var")[index]};
    } else if (!values.empty()) {
      const auto count = static_cast<double>(terms_);
      if (call.op != Op::rms_norm) s.center = sum(std::identity()) / count;
      s.variance = sum([&](double x) { return (x - s.center) * (x - s.center); }) / count;
    }
    s.scale = 1 / std::sqrt(s.variance + kEps);
    return s;
  }

  const Statistic& statistic(std::int64_t index) {
    const auto found = measured_.find(index);
    return found != measured_.end() ? found->second : measured_[index] = measure(index);
  }

  /// A mean errs in proportion to the deviation, however large it is itself.
  [[nodiscard]] Approx center_of(const Statistic& s, bool is_rounded) const {
    if (is_frozen_ || !subtracts_mean(call.op)) return {s.center};
    return {s.center, kSumError * std::sqrt(s.variance) + (is_rounded ? ulps(1, s.center) : 0)};
  }

  Approx normalized(std::int64_t i) {
    const Statistic& s = statistic(statistic_of(i));
    const double distance = x_[i] - s.center;
    if (!is_softmax_)
      return {distance * s.scale, center_of(s, call.phase == Phase::backward).error * s.scale};
    const double share = std::exp(distance) * s.scale;
    return {share, share == 0 ? 0 : share * ulps(1, distance)};
  }

  [[nodiscard]] Approx weight(std::int64_t i) const {
    return {weight_ == nullptr ? 1 : (*weight_)[channel_of(i)]};
  }

  void add_activation(const Expectation& upstream) {
    const auto pre_activation = [this](std::int64_t i) {
      Total total;
      total.add(times(normalized(i), weight(i)));
      if (bias_ != nullptr) total.add({(*bias_)[channel_of(i)]});
      return total.result();
    };
    add_parameters(has_images(call.op) ? call.shape : std::vector{outer_, channels_},
                   pre_activation, upstream);
  }

  [[nodiscard]] static Tensor tensor_of(const Array* array) {
    return array == nullptr ? Tensor() : array->tensor();
  }

  /// The running statistics, which training updates in a copy.
  std::array<Tensor, 2> add_running() {
    if (call.op != Op::batch_norm) return {};
    if (is_frozen_) return {inputs.at("running_mean").tensor(), inputs.at("running_var").tensor()};
    const auto add = [this](const std::string& name, std::int64_t fewest, auto measured) {
      const auto expected = [=, this](std::int64_t i) {
        const Approx before{inputs.at(name)[i]};
        if (terms_ < fewest) return before;
        Total total;
        total.add(times(before, {1 - kMomentum}));
        total.add(times(measured(statistic(i)), {kMomentum}));
        return total.result();
      };
      const Tensor updated =
          add_output("new_" + name, weight_shape_, static_cast<double>(terms_), expected, kVector);
      running_.emplace_back(&inputs.at(name), &outputs.at("new_" + name));
      return updated;
    };
    const auto count = static_cast<double>(terms_);
    return {add("running_mean", 1, [this](const Statistic& s) { return center_of(s, false); }),
            add("running_var", 2,
                [count](const Statistic& s) { return Approx{s.variance * count / (count - 1)}; })};
  }

  void set_up_forward() {
    add_activation({});
    const auto cost = static_cast<double>(terms_);
    NormOutputs out{add_output("y", call.shape, 3 * kActivationCost,
                               [this](auto i) { return point(i).value; })};
    if (call.phase == Phase::training) {
      if (call.op != Op::rms_norm)
        out.mean = add_output(
            "center", {statistics_}, cost, [this](auto i) { return center_of(statistic(i), true); },
            kVector);
      out.rstd = add_output(
          "scale", {statistics_}, cost,
          [this](auto i) { return Approx{statistic(i).scale, kSumError * statistic(i).scale}; },
          kVector);
    }
    const Tensor x = x_.tensor(), w = tensor_of(weight_), b = tensor_of(bias_);
    const auto [mean, variance] = add_running();
    switch (call.op) {
      case Op::layer_norm: return bind(layer_norm, {x, w, b, kEps, call.dimensions}, out);
      case Op::rms_norm: return bind(rms_norm, {x, w, b, kEps, call.dimensions}, {out.y, out.rstd});
      case Op::group_norm: return bind(group_norm, {x, call.groups, w, b, kEps, call.layout}, out);
      case Op::batch_norm:
        return bind(batch_norm,
                    {x, w, b, mean, variance, !is_frozen_, kMomentum, kEps, call.layout}, out);
      default: return bind(softmax, {x}, {out.y, out.mean, out.rstd});
    }
  }

  Approx dz(std::int64_t i) { return times({(*dy_)[i]}, point(i).slope); }

  /// The gradient if the statistics were constants.
  Approx direct(std::int64_t i) {
    return times(
        dz(i), is_softmax_ ? normalized(i) : times(weight(i), {statistic(statistic_of(i)).scale}));
  }

  const Correction& correction(std::int64_t index) {
    if (corrections_.contains(index)) return corrections_.at(index);
    const Approx share{is_softmax_ ? -1 : -1 / static_cast<double>(terms_)};
    Total constant, linear;
    for (std::int64_t k = 0; k < terms_; ++k) {
      const std::int64_t i = in_statistic(index, k);
      const Approx term = times(direct(i), share);
      if (subtracts_mean(call.op)) constant.add(term);
      linear.add(is_softmax_ ? term : times(term, normalized(i)));
    }
    return corrections_[index] = {constant.result(), linear.result()};
  }

  Approx dx(std::int64_t i) {
    Total total;
    total.add(direct(i));
    if (!is_frozen_) {
      const auto& [constant, linear] = correction(statistic_of(i));
      total.add(constant);
      total.add(times(linear, normalized(i)));
    }
    return total.result();
  }

  Tensor add_saved(const std::string& name, double Statistic::* field) {
    Array& saved = add_input(name, {statistics_}, 0, 1, kVector);
    for (std::int64_t i = 0; i < statistics_ && call.memory != Memory::untouched; ++i)
      saved.set(i, statistic(i).*field);
    return saved.tensor();
  }

  Tensor add_channel_sum(const std::string& name, const Expectation& term) {
    const auto sum = [=, this](std::int64_t channel) {
      Total total;
      for (std::int64_t k = 0; k < outer_ * inner_; ++k) total.add(term(in_channel(channel, k)));
      return total.result();
    };
    return add_gradient(name, weight_shape_,
                        3 * kActivationCost * static_cast<double>(outer_ * inner_), sum, kVector);
  }

  void set_up_backward() {
    dy_ = &add_input("dy", call.shape, -1, 1);
    const Tensor x = x_.tensor(), w = tensor_of(weight_), b = tensor_of(bias_), dy = dy_->tensor();
    const Tensor center =
        call.op == Op::rms_norm ? Tensor() : add_saved("center", &Statistic::center);
    const Tensor scale = add_saved("scale", &Statistic::scale);

    // Each statistic that a sample touches costs all of its terms.
    const double cost =
        3 * kActivationCost * static_cast<double>(x_.size() > 1 << 16 && !is_frozen_ ? terms_ : 1);
    NormGradients out{add_gradient("dx", call.shape, cost, [this](auto i) { return dx(i); })};
    if (weight_ != nullptr)
      out.dweight =
          add_channel_sum("dweight", [this](auto i) { return times(dz(i), normalized(i)); });
    if (bias_ != nullptr) out.dbias = add_channel_sum("dbias", [this](auto i) { return dz(i); });
    add_activation([this](auto i) { return Approx{(*dy_)[i]}; });

    switch (call.op) {
      case Op::layer_norm:
        return bind(layer_norm_backward, {x, w, b, center, scale, dy, call.dimensions}, out);
      case Op::rms_norm: return bind(rms_norm_backward, {x, w, b, scale, dy, call.dimensions}, out);
      case Op::group_norm:
        return bind(group_norm_backward, {x, call.groups, w, b, center, scale, dy, call.layout},
                    out);
      case Op::batch_norm:
        return bind(batch_norm_backward, {x, w, b, center, scale, dy, !is_frozen_, call.layout},
                    out);
      default: return bind(softmax_backward, {x, center, scale, dy}, {out.dx});
    }
  }

  const bool is_softmax_, is_frozen_;
  const Array& x_;
  const Array *weight_ = nullptr, *bias_ = nullptr, *dy_ = nullptr;
  std::vector<std::pair<const Array*, const Array*>> running_;
  std::vector<std::int64_t> weight_shape_;
  std::int64_t outer_ = 0, channels_ = 0, inner_ = 0;
  std::int64_t area_ = 0;  // the elements of one channel in one image
  std::int64_t statistics_ = 0, terms_ = 0;
  std::unordered_map<std::int64_t, Statistic> measured_;
  std::unordered_map<std::int64_t, Correction> corrections_;
};

}  // namespace

std::unique_ptr<Problem> make_norm_problem(const Call& call, const Arrays& given) {
  return std::make_unique<NormProblem>(call, given);
}

}  // namespace lull::harness
