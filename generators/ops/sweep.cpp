#include "ops/sweep.h"

#include "math/storage.h"

namespace lull::generators {
namespace {

Halide::Tuple combined(const Sweep::Monoid& monoid, std::vector<Expr> totals,
                       const std::vector<Expr>& terms) {
  std::ranges::transform(totals, terms, totals.begin(), monoid.combine);
  return Halide::Tuple(totals);
}

}  // namespace

const Sweep::Monoid Sweep::kSum{0, [](const Expr& total, const Expr& term) {
                                  const auto* product = term.as<Halide::Internal::Mul>();
                                  return product != nullptr ? fma(product->a, product->b, total)
                                                            : total + term;
                                }};

Sweep::Sweep(const KernelKey& key, const Activation& activation, detail::Summation summation,
             DType product_type)
    : form(key.form),
      dtype(key.dtype),
      product_type(product_type),
      is_forward(key.pass == Pass::forward),
      has_images(detail::has_images(key.op)),
      channels(operands, activation, kept(), form == Form::rows && !is_norm(key.op)),
      lanes(summation.lanes),
      terms_per_sum(summation.terms > 0 ? summation.terms : operands.integer(Integer::block)),
      output{.stage = Func("output"), .slots = {}} {
  // A norm's last stage may do without x.
  const Operand& whole = key.pass == Pass::input_gradient
                             ? tensor(Slot::dy, DType::f32)
                             : tensor(Slot::x, is_forward ? product_type : dtype);
  width = whole.extent(0);
  height = whole.extent(1);
}

std::vector<Expr> Sweep::index(const Place& at) const {
  if (has_images) return {at.column, at.row, at.image};
  return {at.column, at.row};
}

Place Sweep::start_of_block() const {
  if (form == Form::rows) return {block * terms_per_sum * lanes, row, image};
  return {column, block * terms_per_sum, image};
}

Activated Sweep::activate(const Expr& x, const Place& at) {
  return channels.activate(x, kept(at), index(at));
}

void Sweep::map(const Expr& value, DType type) {
  output.stage(column, row, image) = narrow(type, value);
  output.slots = {Slot::y};
  if (!has_images) output.stage.output_buffer().dim(2).set_extent(1);
}

Expr Sweep::count(int share) const {
  const int step = form == Form::rows ? lanes : 1;
  return min((form == Form::rows ? width : height) - block * terms_per_sum * step,
             terms_per_sum / share * step);
}

std::vector<Expr> Sweep::reduce(const Terms& terms, const Monoid& monoid, int share) {
  Reduction sum{
      .term = RDom(0, terms_per_sum / share, "term"), .combine = monoid.combine, .halves = {}};
  const Expr step = block * terms_per_sum + sum.term;
  std::vector<Var> at{column, block, image};
  Place place{column, step, image};
  if (form == Form::rows) {
    at = {lane, row, block, image};
    place = {step * lanes + lane, row, image};
    sum.term.where(step < ceil_div(width, lanes));  // ends the loop; the next masks its tail
    sum.term.where(likely(place.column < width));
  } else {
    sum.term.where(step < height);
  }

  const std::vector<Expr> values = terms(place);
  sum.partial(at) = Halide::Tuple(std::vector<Expr>(values.size(), monoid.identity));
  sum.partial(at) = combined(monoid, values_of(sum.partial(at)), values);

  Func wider = sum.partial;
  for (int half = lanes / 2; form == Form::rows && half > 0; half /= 2) {
    Func narrower("half");
    narrower(at) =
        combined(monoid, values_of(wider(at)), values_of(wider(lane + half, row, block, image)));
    wider = sum.halves.emplace_back(narrower);
  }
  reductions.push_back(sum);
  return values_of(form == Form::rows ? wider(0, row, block, image) : wider(at));
}

Func Sweep::per_block(const Expr& value) {
  Func stage("per_block");
  stage(kept(), block, image) = value;
  return block_stages.emplace_back(stage);
}

void Sweep::emit(const std::vector<Expr>& results, int first) {
  output.stage(kept(), block, image) = Halide::Tuple(results);
  output.feeds_sums = true;
  for (int i = 0; i < std::ssize(results); ++i) output.slots.push_back(Slot::sums + (first + i));
  if (!has_images) output.stage.output_buffers()[0].dim(2).set_extent(1);
}

}  // namespace lull::generators
