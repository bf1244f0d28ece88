#include "elementwise/algorithm.h"

#include "activations/list.h"
#include "sweep/epilogue.h"

namespace lull::generators {
namespace {

using detail::ElementwiseKey;

void use_activation(Sweep& sweep, const ElementwiseKey& key, const detail::ActivationArguments& act,
                    const std::int32_t& rows_per_channel) {
  sweep.channels.use(activation_named(key.activation.text), act,
                     key.form == Form::rows ? sweep.operands.scalar(rows_per_channel) : Expr());
}

Sweep elementwise_forward(Operands& operands, const ElementwiseKey& key,
                          const SweepOptions& options, DType x_type) {
  const auto& args = operands.bind<detail::ElementwiseForwardArguments>();
  Sweep sweep(operands, options, {key.form, key.dtype, args.x[0], x_type});
  use_activation(sweep, key, args.epilogue.act, args.rows_per_channel);
  if (options.has_unit_case) sweep.channels.add_unit_case();

  sweep.map(args.epilogue.y, key.dtype, [&](Element& at) {
    std::vector<Expr> x(sides_of(key.op));
    for (std::size_t side = 0; side < x.size(); ++side) x[side] = at.read(args.x[side], x_type);
    if (is_linear(key.op)) return epilogue(sweep.channels, args.epilogue, x, at);

    const Activated activated = sweep.activate(x[0], at);
    // Unlike a norm's or a product's, this input is the caller's own, and so may be subnormal.
    // A gate has to keep such a value, since its other operand may be huge.
    if (x.size() == 2) return activated.value_for(key.dtype) * x[1];
    const bool is_steady = key.dtype == DType::f32 && activated.steady_value.defined();
    return is_steady ? activated.steady_value : activated.value_for(key.dtype);
  });
  return sweep;
}

/// The gradients at one element.
struct Gradients {
  Gradients(Sweep& sweep, const detail::ElementwiseBackwardArguments& args, bool is_gated,
            Element& at) {
    const Activated activated = sweep.activate(at.read(args.x[0]), at);
    const Expr dy = at.read(args.dy);
    const Expr upstream = is_gated ? dy * at.read(args.x[1]) : dy;
    of_inputs = {upstream * activated.slope};
    if (is_gated) of_inputs.push_back(dy * activated.value);
    for (const Expr& slope : activated.parameter_slopes) of_parameters.push_back(upstream * slope);
  }

  std::vector<Expr> of_inputs, of_parameters;
};

/// Without sums the output is the first dx. With them it is the partial sums, and each dx is
/// written on the way.
Sweep elementwise_backward(Operands& operands, const ElementwiseKey& key,
                           const SweepOptions& options, DType dx_type) {
  const auto& args = operands.bind<detail::ElementwiseBackwardArguments>();
  Sweep sweep(operands, options,
              {.form = key.form, .dtype = key.dtype, .tensor = args.x[0], .terms = &args.terms});
  use_activation(sweep, key, args.act, args.rows_per_channel);
  const bool is_gated = sides_of(key.op) == 2;

  if (key.pass == Pass::backward && !is_linear(key.op)) {
    sweep.map(args.dx[0], dx_type, [&](Element& at) {
      const Gradients gradients(sweep, args, is_gated, at);
      if (is_gated) at.write(args.dx[1], gradients.of_inputs[1], dx_type);
      return gradients.of_inputs[0];
    });
    return sweep;
  }

  std::vector<const AnyBuffer*> fields;
  const std::vector<Expr> sums = sweep.reduce([&](Element& at) {
    const Gradients gradients(sweep, args, is_gated, at);
    std::vector<Expr> terms;
    const auto add = [&](const AnyBuffer& field, const Expr& term) {
      fields.push_back(&field);
      terms.push_back(term);
    };
    for (std::size_t i = 0;
         key.pass == Pass::backward_parameters && i < gradients.of_parameters.size(); ++i)
      add(args.parameter_sums[i], gradients.of_parameters[i]);
    for (int side = 0; side < sides_of(key.op); ++side) {
      at.write(args.dx[side], gradients.of_inputs[side], dx_type);
      if (is_linear(key.op)) add(args.bias_sums[side], gradients.of_inputs[side]);
    }
    return terms;
  });
  sweep.emit(fields, sums);
  return sweep;
}

}  // namespace

Sweep define_elementwise(Operands& operands, const ElementwiseKey& key, const SweepOptions& options,
                         DType product_type) {
  const DType type = is_linear(key.op) ? product_type : key.dtype;
  return (key.pass == Pass::forward ? elementwise_forward : elementwise_backward)(operands, key,
                                                                                  options, type);
}

}  // namespace lull::generators
