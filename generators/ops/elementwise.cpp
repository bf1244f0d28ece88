#include "ops/elementwise.h"

namespace lull::generators {
namespace {

/// The maths at one element.
class Element {
 public:
  Element(const KernelKey& key, Sweep& sweep, const Place& at)
      : sweep_(sweep),
        at_(at),
        gated_(sides_of(key.op) == 2),
        activated_(sweep.activate(sweep.load(Slot::x, at), at)) {
    if (gated_) up_ = sweep.load(Slot::x + 1, at);
    if (key.pass != Pass::forward) dy_ = sweep.load(Slot::dy, at);
  }

  /// Unlike a norm's or a product's, this input is the caller's own, and so may be subnormal.
  /// A gate has to keep such a value, since its other operand may be huge.
  [[nodiscard]] Expr y() const {
    const bool is_steady =
        !gated_ && sweep_.dtype == DType::f32 && activated_.steady_value.defined();
    return gated(is_steady ? activated_.steady_value : activated_.value_for(sweep_.dtype));
  }

  /// dx, or da and db.
  [[nodiscard]] std::vector<Expr> input_gradients() const {
    std::vector<Expr> gradients{gated(dy_) * activated_.slope};
    if (gated_) gradients.push_back(dy_ * activated_.value);
    return gradients;
  }

  [[nodiscard]] std::vector<Expr> parameter_gradients() const {
    std::vector<Expr> gradients = activated_.parameter_slopes;
    for (Expr& gradient : gradients) gradient = gated(dy_) * gradient;
    return gradients;
  }

  /// `result`, writing the input gradients from side `first` on along the way.
  [[nodiscard]] Expr storing_gradients(int first, Expr result) const {
    const std::vector<Expr> gradients = input_gradients();
    for (int side = first; side < std::ssize(gradients); ++side) {
      result = sweep_.tensor(Slot::y + side, sweep_.product_type)
                   .also_store(sweep_.index(at_), gradients[side], result);
    }
    return result;
  }

 private:
  [[nodiscard]] Expr gated(const Expr& value) const { return gated_ ? value * up_ : value; }

  Sweep& sweep_;
  Place at_;
  bool gated_;
  Activated activated_;
  Expr up_, dy_;
};

}  // namespace

void define_elementwise(Sweep& sweep, const KernelKey& key) {
  const Place here = sweep.here();
  const bool sums_parameters = key.pass == Pass::backward_parameters;
  const bool sums_biases = is_linear(key.op) && key.pass != Pass::forward;

  if (sums_parameters || sums_biases) {
    sweep.emit(sweep.reduce([&](const Place& at) {
      const Element element(key, sweep, at);
      std::vector<Expr> terms;
      if (sums_parameters) terms = element.parameter_gradients();
      if (sums_biases) std::ranges::copy(element.input_gradients(), std::back_inserter(terms));
      terms[0] = element.storing_gradients(0, terms[0]);
      return terms;
    }));
  } else if (is_linear(key.op)) {
    std::vector<Expr> products(sides_of(key.op));
    for (int side = 0; side < sides_of(key.op); ++side)
      products[side] = sweep.tensor(Slot::x + side, sweep.product_type).load(sweep.index(here));
    sweep.map(sweep.channels.finish_product(products, key.dtype, here.column, here.row), key.dtype);
  } else {
    const Element element(key, sweep, here);
    sweep.map(key.pass == Pass::forward
                  ? element.y()
                  : element.storing_gradients(1, element.input_gradients()[0]),
              key.dtype);
  }
}

}  // namespace lull::generators
