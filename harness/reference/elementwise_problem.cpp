#include "reference/problem.h"

namespace lull::harness {
namespace {

/// A gate's a and b are named x and up, since Snake has an a and a b of its own.
class ElementwiseProblem : public Problem {
 public:
  ElementwiseProblem(const Call& description, const Arrays& given)
      : Problem(description, given),
        x_(add_input("x", call.shape, -4, 4)),
        up_(call.op == Op::gate ? &add_input("up", call.shape, -2, 2) : nullptr) {
    if (call.phase == Phase::backward) {
      set_up_backward();
    } else {
      set_up_forward();
    }
  }

 private:
  [[nodiscard]] Approx gated(std::int64_t i, const Approx& value) const {
    return up_ == nullptr ? value : value * Approx{(*up_)[i]};
  }

  void set_up_forward() {
    add_parameters(call.shape, [this](auto i) { return Approx{x_[i]}; }, {});
    const Output out{add_output("y", call.shape, kActivationCost,
                                [this](auto i) { return gated(i, point(i).value); })};
    if (up_ == nullptr) return bind(activate, {x_.tensor(), call.layout}, out);
    bind(gate, {x_.tensor(), up_->tensor(), call.layout}, out);
  }

  void set_up_backward() {
    const Array& dy = add_input("dy", call.shape, -1, 1);
    const auto upstream = [this, &dy](std::int64_t i) { return gated(i, {dy[i]}); };
    const Tensor dx = add_gradient("dx", call.shape, kActivationCost,
                                   [=, this](auto i) { return upstream(i) * point(i).slope; });
    if (up_ == nullptr) {
      bind(activate_backward, {x_.tensor(), dy.tensor(), call.layout}, {dx});
    } else {
      const Tensor dup = add_gradient("dup", call.shape, kActivationCost, [this, &dy](auto i) {
        return Approx{dy[i]} * point(i).value;
      });
      bind(gate_backward, {x_.tensor(), up_->tensor(), dy.tensor(), call.layout}, {dx, dup});
    }
    add_parameters(call.shape, [this](auto i) { return Approx{x_[i]}; }, upstream);
  }

  const Array& x_;
  const Array* up_;
};

}  // namespace

std::unique_ptr<Problem> make_elementwise_problem(const Call& call, const Arrays& given) {
  return std::make_unique<ElementwiseProblem>(call, given);
}

}  // namespace lull::harness
