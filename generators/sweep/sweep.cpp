#include "sweep/sweep.h"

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

Sweep::Sweep(Operands& arguments, const SweepOptions& options, const Domain& domain)
    : operands(arguments),
      form(domain.form),
      dtype(domain.dtype),
      has_images(domain.has_images),
      channels(operands, kept()),
      lanes(options.lanes),
      exchange_(options.exchange) {
  const Operand& whole = operands.buffer(domain.tensor, has_images ? 3 : 2, domain.tensor_type);
  width = whole.extent(0);
  height = whole.extent(1);
  if (domain.terms != nullptr)
    terms_per_sum = options.terms > 0 ? options.terms : operands.scalar(*domain.terms);
}

Element Sweep::element(const Expr& at_column, const Expr& at_row) {
  return {operands, dtype, at_column, at_row, has_images ? Expr(image) : Expr(), &streams};
}

Element Sweep::start_of_block() {
  return form == Form::rows ? element(block * terms_per_sum * lanes, row)
                            : element(column, block * terms_per_sum);
}

void Sweep::map(const AnyBuffer& result, DType type, const std::function<Expr(Element&)>& value) {
  Element here = element(column, row);
  const Expr computed = value(here);
  output.stage(column, row, image) = narrow(type, here.with_writes(computed));
  output.fields = {&result};
  streams.outputs.insert(&result);
  if (!has_images) output.stage.output_buffer().dim(2).set_extent(1);
}

Expr Sweep::count(int share) const {
  const int step = form == Form::rows ? lanes : 1;
  return min((form == Form::rows ? width : height) - block * terms_per_sum * step,
             terms_per_sum / share * step);
}

std::vector<Expr> Sweep::reduce(const Terms& terms, const Monoid& monoid, int share) {
  Reduction sum{.term = RDom(0, terms_per_sum / share, "term"), .halves = {}};
  const Expr step = block * terms_per_sum + sum.term;
  std::vector<Var> at{column, block, image};
  Element place = form == Form::rows ? element(step * lanes + lane, row) : element(column, step);
  if (form == Form::rows) {
    at = {lane, row, block, image};
    sum.term.where(step < ceil_div(width, lanes));  // ends the loop; the next masks its tail
    sum.term.where(likely(place.column < width));
  } else {
    sum.term.where(step < height);
  }

  std::vector<Expr> values = terms(place);
  values[0] = place.with_writes(values[0]);
  sum.partial(at) = Halide::Tuple(std::vector<Expr>(values.size(), monoid.identity));
  sum.partial(at) = combined(monoid, values_of(sum.partial(at)), values);

  Func wider = sum.partial;
  for (int half = lanes / 2; form == Form::rows && half > 0; half /= 2) {
    Func narrower("half");
    const std::vector<Expr> own = values_of(wider(at));
    std::vector<Expr> others = values_of(wider(lane + half, row, block, image));
    for (std::size_t i = 0; exchange_ && i < own.size(); ++i) {
      if (const Expr exchanged = exchange_(own[i], half); exchanged.defined())
        others[i] = exchanged;
    }
    narrower(at) = combined(monoid, own, others);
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

void Sweep::emit(std::vector<const AnyBuffer*> fields, const std::vector<Expr>& results) {
  output.stage(kept(), block, image) = Halide::Tuple(results);
  output.feeds_sums = true;
  output.fields = std::move(fields);
  if (!has_images) output.stage.output_buffers()[0].dim(2).set_extent(1);
}

void Sweep::prefetch(const Streams::Tensors& tensors, int dimension, const Expr& steps) {
  for (const AnyBuffer* tensor : tensors) output.prefetches.push_back({tensor, dimension, steps});
}

}  // namespace lull::generators
