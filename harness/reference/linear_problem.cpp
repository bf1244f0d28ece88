#include "reference/problem.h"

namespace lull::harness {
namespace {

/// The second side's operands are named like the first's, with "_up" added.
class LinearProblem : public Problem {
 public:
  LinearProblem(const Call& description, const Arrays& given)
      : Problem(description, given),
        rows_(call.shape.at(0)),
        in_(call.shape.at(1)),
        out_(call.shape.at(2)),
        is_gated_(call.op == Op::gated_linear),
        by_output_((call.weights == RightLayout::packed ? call.packed_from : call.weights) ==
                   RightLayout::out_in),
        x_(add_input("x", {rows_, in_}, -2, 2)) {
    const double spread = 3 / std::sqrt(static_cast<double>(in_ + 1));
    for (Side& side : sides()) {
      side.suffix = &side == sides_.data() ? "" : "_up";
      side.values = &add_input("weight" + side.suffix,
                               by_output_ ? std::vector{out_, in_} : std::vector{in_, out_},
                               -spread, spread, weight_storage());
      side.plain = {side.values->tensor(),
                    by_output_ ? WeightLayout::out_in : WeightLayout::in_out};
      side.weight = call.weights == RightLayout::packed ? Weight(side.packed) : side.plain;
    }
    if (call.phase == Phase::backward) {
      set_up_backward();
    } else {
      set_up_forward();
    }
  }

 private:
  void forget() override {
    for (Side& side : sides()) side.dz.clear();
  }

  Status pack(Context& context) override {
    for (Side& side : sides()) {
      if (call.weights != RightLayout::packed) continue;
      if (Status status = pack_weight(context, side.plain, side.packed); !status) return status;
    }
    return {};
  }

  struct Side {
    std::string suffix;
    const Array* values = nullptr;
    const Array* bias = nullptr;
    const Array* saved = nullptr;
    Weight plain, weight;
    PackedWeight packed;
    std::vector<std::optional<Approx>> dz;  // each is needed by many sums
  };

  std::span<Side> sides() { return std::span(sides_).first(is_gated_ ? 2 : 1); }

  [[nodiscard]] double weight(const Side& side, std::int64_t out, std::int64_t in) const {
    return (*side.values)[by_output_ ? out * in_ + in : in * out_ + out];
  }

  [[nodiscard]] Storage weight_storage() const {
    return {call.type_of_weights(), call.row_padding};
  }

  /// cuBLASLt takes and gives 16 bits, so a GPU rounds products and dz before it uses them.
  [[nodiscard]] Approx stored(const Approx& value) const {
    return call.memory == Memory::host ? value : Approx{value.value, value.tolerance(call.dtype)};
  }

  [[nodiscard]] Approx pre_activation(const Side& side, std::int64_t i) const {
    const auto [row, out] = std::div(i, out_);
    Total total;
    for (std::int64_t k = 0; k < in_; ++k) total.add({x_[row * in_ + k] * weight(side, out, k)});
    const double rounding = stored({total.result().value}).error;
    if (side.bias != nullptr) total.add({(*side.bias)[out]});
    return {total.result().value, total.result().error + rounding};
  }

  void set_up_forward() {
    const double cost = static_cast<double>(in_) + 3 * kActivationCost;
    std::array<Tensor, 2> bias, saved;
    for (std::size_t s = 0; s < sides().size(); ++s) {
      Side& side = sides_[s];
      if (call.bias) {
        side.bias = &add_input("bias" + side.suffix, {out_}, -1, 1, kVector);
        bias[s] = side.bias->tensor();
      }
      if (call.phase == Phase::training) {
        saved[s] = add_output("saved" + side.suffix, {rows_, out_}, cost,
                              [this, &side](auto i) { return pre_activation(side, i); });
      }
    }
    add_parameters({rows_, out_}, [this](auto i) { return pre_activation(sides_[0], i); }, {});
    const Tensor y = add_output("y", {rows_, out_}, cost, [this](auto i) {
      return is_gated_ ? point(i).value * pre_activation(sides_[1], i) : point(i).value;
    });

    if (is_gated_) {
      run_ = [this,
              in = GatedLinearInputs{x_.tensor(), sides_[0].weight, sides_[1].weight, bias[0],
                                     bias[1]},
              out = GatedLinearOutputs{y, saved[0], saved[1]}](Context& context) {
        return gated_linear(context, in, activation_, out);
      };
    } else {
      run_ = [this, in = LinearInputs{x_.tensor(), sides_[0].weight, bias[0]},
              out = LinearOutputs{y, saved[0]}](Context& context) {
        return linear(context, in, activation_, out);
      };
    }
  }

  [[nodiscard]] Approx upstream(std::int64_t i) const {
    return is_gated_ ? Approx{(*dy_)[i]} * Approx{(*sides_[1].saved)[i]} : Approx{(*dy_)[i]};
  }

  Approx dz(Side& side, std::int64_t i) {
    side.dz.resize(rows_ * out_);
    std::optional<Approx>& known = side.dz[i];
    if (!known)
      known = &side == sides_.data() ? upstream(i) * point(i).slope
                                     : Approx{(*dy_)[i]} * point(i).value;
    return *known;
  }

  Approx dx(std::int64_t i) {
    const auto [row, k] = std::div(i, in_);
    Total total;
    for (Side& side : sides()) {
      for (std::int64_t out = 0; out < out_; ++out)
        total.add(times(stored(dz(side, row * out_ + out)), {weight(side, out, k)}));
      if (is_gated_ && &side == sides_.data()) total.add({0, stored({total.result().value}).error});
    }
    return total.result();
  }

  /// Σ dz·x over the rows, or Σ dz without an input.
  Approx over_rows(Side& side, std::int64_t out, std::optional<std::int64_t> k) {
    Total total;
    for (std::int64_t row = 0; row < rows_; ++row) {
      const Approx term = dz(side, row * out_ + out);
      total.add(k ? times(stored(term), {x_[row * in_ + *k]}) : term);
    }
    return total.result();
  }

  void set_up_backward() {
    dy_ = &add_input("dy", {rows_, out_}, -1, 1);
    const double column_cost = kActivationCost * static_cast<double>(rows_);
    const Tensor dx_tensor =
        add_gradient("dx", {rows_, in_}, kActivationCost * static_cast<double>(out_),
                     [this](auto i) { return dx(i); });
    std::array<Tensor, 2> saved, dweight, dbias;
    for (std::size_t s = 0; s < sides().size(); ++s) {
      Side& side = sides_[s];
      side.saved = &add_input("saved" + side.suffix, {rows_, out_}, -4, 4);
      saved[s] = side.saved->tensor();
      dweight[s] = add_gradient(
          "dweight" + side.suffix, side.values->shape(), column_cost,
          [this, &side](auto i) {
            return by_output_ ? over_rows(side, i / in_, i % in_)
                              : over_rows(side, i % out_, i / out_);
          },
          weight_storage());
      if (!call.bias) continue;
      dbias[s] = add_gradient(
          "dbias" + side.suffix, {out_}, column_cost,
          [this, &side](auto i) { return over_rows(side, i, {}); }, kVector);
    }
    add_parameters(
        {rows_, out_}, [this](auto i) { return Approx{(*sides_[0].saved)[i]}; },
        [this](auto i) { return upstream(i); });

    if (is_gated_) {
      run_ = [this,
              in = GatedLinearBackwardInputs{x_.tensor(), sides_[0].weight, sides_[1].weight,
                                             saved[0], saved[1], dy_->tensor()},
              out = GatedLinearGradients{dx_tensor, dweight[0], dweight[1], dbias[0], dbias[1]}](
                 Context& context) { return gated_linear_backward(context, in, activation_, out); };
    } else {
      run_ = [this,
              in = LinearBackwardInputs{x_.tensor(), sides_[0].weight, saved[0], dy_->tensor()},
              out = LinearGradients{dx_tensor, dweight[0], dbias[0]}](Context& context) {
        return linear_backward(context, in, activation_, out);
      };
    }
  }

  std::int64_t rows_, in_, out_;
  bool is_gated_, by_output_;
  const Array& x_;
  const Array* dy_ = nullptr;
  std::array<Side, 2> sides_;
};

}  // namespace

std::unique_ptr<Problem> make_linear_problem(const Call& call, const Arrays& given) {
  return std::make_unique<LinearProblem>(call, given);
}

}  // namespace lull::harness
