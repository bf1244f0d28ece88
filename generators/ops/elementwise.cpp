#include "ops/elementwise.h"

#include "math/storage.h"

namespace lull::generators {
namespace {

/// The maths at one element.
class Element {
 public:
  Element(const KernelKey& key, Operands& operands, Channels& channels, const Expr& column,
          const Expr& row)
      : operands_(operands), dtype_(key.dtype), gated_(sides_of(key.op) == 2), index_{column, row} {
    activated_ =
        channels.activate(matrix(Slot::x)(column, row), key.form == Form::rows ? row : column);
    if (gated_) up_ = matrix(Slot::x + 1)(column, row);
    if (key.pass != Pass::forward) dy_ = matrix(Slot::dy)(column, row);
  }

  [[nodiscard]] Expr y() const { return gated(activated_.value); }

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
      result = matrix(Slot::y + side).also_store(index_, gradients[side], result);
    }
    return result;
  }

 private:
  [[nodiscard]] Operand& matrix(Slot slot) const { return operands_.buffer(slot, 2, dtype_); }
  [[nodiscard]] Expr gated(const Expr& value) const { return gated_ ? value * up_ : value; }

  Operands& operands_;
  DType dtype_;
  bool gated_;
  std::vector<Expr> index_;
  Activated activated_;
  Expr up_, dy_;
};

}  // namespace

Elementwise::Elementwise(const KernelKey& key, const Activation& activation,
                         detail::Summation summation)
    : form(key.form),
      channels(operands, activation, form, form == Form::rows ? row : column),
      output{.stage = Func("output"), .slots = {Slot::y}} {
  const Operand& x = operands.buffer(Slot::x, 2, key.dtype);
  width = x.extent(0);
  height = x.extent(1);
  const bool sums_parameters = key.pass == Pass::backward_parameters;
  const bool sums_biases = is_linear(key.op) && key.pass != Pass::forward;

  if (is_linear(key.op) && key.pass == Pass::forward) {
    std::vector<Expr> products(sides_of(key.op));
    for (int side = 0; side < sides_of(key.op); ++side)
      products[side] = operands.buffer(Slot::x + side, 2, key.dtype)(column, row);
    output.stage(column, row) = channels.finish_product(products, key.dtype, column, row);
    return;
  }
  if (!sums_parameters && !sums_biases) {
    const Element element(key, operands, channels, column, row);
    const Expr value = key.pass == Pass::forward
                           ? element.y()
                           : element.storing_gradients(1, element.input_gradients()[0]);
    output.stage(column, row) = narrow(key.dtype, value);
    return;
  }

  const Expr term_count = summation.terms > 0 ? summation.terms : operands.integer(Integer::block);
  term = RDom(0, term_count, "term");
  const Expr step = block * term_count + term;
  std::vector<Var> at{column, block};
  Expr term_column = column;
  Expr term_row = step;
  if (form == Form::rows) {
    at = {lane, block, row};
    term_column = step * summation.lanes + lane;
    term_row = row;
    term.where(step < ceil_div(width, summation.lanes));  // ends the loop; the next masks its tail
    term.where(likely(term_column < width));
  } else {
    term.where(term_row < height);
  }

  const Element element(key, operands, channels, term_column, term_row);
  std::vector<Expr> terms;
  if (sums_parameters) terms = element.parameter_gradients();
  if (sums_biases) std::ranges::copy(element.input_gradients(), std::back_inserter(terms));
  terms[0] = element.storing_gradients(0, terms[0]);

  output.slots.clear();
  sums = Func("sums");
  sums(at) = Halide::Tuple(std::vector<Expr>(terms.size(), 0.0F));
  for (int i = 0; i < std::ssize(terms); ++i) {
    terms[i] = (terms.size() == 1 ? Expr(sums(at)) : Expr(sums(at)[i])) + terms[i];
    output.slots.push_back(Slot::sums + i);
  }
  sums(at) = Halide::Tuple(terms);
  output.stage(at) = sums(at);
}

}  // namespace lull::generators
