#include "norm/sweeps.h"

#include <limits>

#include "activations/list.h"
#include "math/exp.h"

namespace lull::generators {
namespace {

using detail::NormActivationKey;
using detail::NormSweepKey;

template <class Key>
Sweep sweep_over(Operands& operands, const Key& key, const SweepOptions& options,
                 const AnyBuffer& tensor, DType type, const std::int32_t* terms = nullptr) {
  return {operands, options, {key.form, key.dtype, tensor, type, has_images(key.op), terms}};
}

/// The value that an element's row has, or where there are images its channel.
Expr of_member(const Sweep& sweep, const Buffer<2>& field, const Element& at) {
  return sweep.operands.buffer(field)(sweep.has_images ? sweep.kept(at) : at.row, sweep.image);
}

/// x − center, or softmax's exponential of that.
Expr centered(const Sweep& sweep, Op op, const detail::Normalization& args, Element& at) {
  Expr x = at.read(args.x);
  if (op == Op::rms_norm) return x;
  const Expr center = of_member(sweep, args.center, at);
  return op == Op::softmax ? decay(center - x) : x - center;
}

/// x̂
Expr normalized(const Sweep& sweep, Op op, const detail::Normalization& args, Element& at) {
  return centered(sweep, op, args, at) * of_member(sweep, args.scale, at);
}

/// The rounded mean of equal values can miss them by a few ULP, whose square overflows from about
/// 1e26 up, and so can their sum. The block's `first` value then takes the mean's place.
Expr exact_if_constant(const Expr& mean, const Expr& first) {
  const Expr distance = abs(mean - first);
  return select(distance > abs(first) * 0x1p-19F && distance < std::numeric_limits<float>::max(),
                mean, first);
}

/// The pivot is the mean of the block's first quarter. It is at most √3 deviations from the
/// block's, so the variance cancels no more than two bits.
Sweep moments(Operands& operands, const NormSweepKey& key, const SweepOptions& options) {
  using detail::kPivotShare;
  const auto& args = operands.bind<detail::MomentsArguments>();
  Sweep sweep = sweep_over(operands, key, options, args.x, key.dtype, &args.terms);
  const auto x = [&](Element& at) { return at.read(args.x); };
  const auto values = [&](Element& at) { return std::vector{x(at)}; };
  const detail::Moments& sums = args.moments;
  if (key.op == Op::rms_norm) {
    sweep.emit({&sums.sum_of_squares},
               sweep.reduce([&](Element& at) { return std::vector{x(at) * x(at)}; }));
    return sweep;
  }
  const auto per_block = [&](const Expr& value) -> Expr {
    return sweep.per_block(value)(sweep.kept(), sweep.block, sweep.image);
  };

  if (key.op == Op::softmax) {
    // A masked block's maximum stays finite, so that its terms are 0 and not NaN.
    constexpr Sweep::Monoid kMax{
        std::numeric_limits<float>::lowest(),
        [](const Expr& most, const Expr& term) { return select(term > most, term, most); }};
    const Expr pivot = per_block(sweep.reduce(values, kMax)[0]);
    const std::vector<Expr> total = sweep.reduce([&](Element& at) {
      const Expr exponential = decay(pivot - x(at));
      at.keep(args.exponentials, exponential);  // it costs as much as an activation
      return std::vector{exponential};
    });
    sweep.emit({&sums.pivot, &sums.sum}, {pivot, total[0]});
    return sweep;
  }

  Element first = sweep.start_of_block();
  const Expr mean = sweep.reduce(values, Sweep::kSum, kPivotShare)[0] /
                    Halide::cast<float>(sweep.count(kPivotShare));
  const Expr pivot = per_block(exact_if_constant(mean, x(first)));
  const std::vector<Expr> totals = sweep.reduce([&](Element& at) {
    const Expr deviation = x(at) - pivot;
    return std::vector{deviation, deviation * deviation};
  });
  sweep.emit({&sums.pivot, &sums.sum, &sums.sum_of_squares}, {pivot, totals[0], totals[1]});
  return sweep;
}

/// The stages of the weight and the bias. Softmax has neither.
struct Affine {
  Affine(Sweep& sweep, const NormActivationKey& key, const detail::NormEpilogue& args) {
    sweep.channels.use(activation_named(key.activation.text), args.act);
    sweep.prefetch_rows = sweep.operands.scalar(args.prefetch_rows);
    if (key.op == Op::softmax) return;
    weight = sweep.channels.stage(args.weight, 1);
    bias = sweep.channels.stage(args.bias, 0);
  }

  [[nodiscard]] Expr operator()(const Expr& normal, const Expr& channel) const {
    return weight.defined() ? fma(normal, weight(channel), bias(channel)) : normal;
  }

  Func weight, bias;
};

Sweep norm_forward(Operands& operands, const NormActivationKey& key, const SweepOptions& options) {
  const auto& args = operands.bind<detail::NormForwardArguments>();
  const detail::Normalization& in = args.normalization;
  Sweep sweep = sweep_over(operands, key, options, in.x, key.dtype);
  const Affine affine(sweep, key, args.epilogue);
  if (options.has_unit_case) sweep.channels.add_unit_case();

  const auto pre_activation = [&](Element& at) {
    const Expr channel = sweep.kept(at), scale = of_member(sweep, in.scale, at);
    const Expr deviation = centered(sweep, key.op, in, at);
    if (key.op == Op::softmax) return at.recall_or(args.exponentials, deviation) * scale;
    if (key.op == Op::rms_norm) return affine(deviation * scale, channel);
    const Expr offset = of_member(sweep, args.offset, at);
    if (key.op == Op::layer_norm) return affine(fma(deviation, scale, offset), channel);
    // The statistics and the weight are both a channel's, so they merge.
    const auto merged = [&](const Expr& value) -> Expr {
      return sweep.channels.stage(value, {sweep.image})(channel, sweep.image);
    };
    return fma(deviation, merged(scale * affine.weight(channel)), merged(affine(offset, channel)));
  };
  sweep.map(args.y, key.dtype, [&](Element& at) {
    return sweep.activate(pre_activation(at), at).value_for(key.dtype);
  });
  return sweep;
}

Sweep norm_backward(Operands& operands, const NormActivationKey& key, const SweepOptions& options) {
  const auto& args = operands.bind<detail::NormBackwardArguments>();
  const detail::Normalization& in = args.normalization;
  Sweep sweep = sweep_over(operands, key, options, in.x, key.dtype, &args.terms);
  const Affine affine(sweep, key, args.epilogue);

  // Returns u, and lists the terms of the sums with the fields that those go to.
  std::vector<const AnyBuffer*> fields;
  std::vector<Expr> terms;
  const auto gradients = [&](Element& at) {
    const Expr normal = normalized(sweep, key.op, in, at), dy = at.read(args.dy);
    const Activated activated = sweep.activate(affine(normal, sweep.kept(at)), at);
    const Expr dz = dy * activated.slope;
    if (key.op == Op::softmax) {
      at.keep(args.probabilities, normal);
    } else {
      fields = {&args.channel_sums.constant_sums, &args.channel_sums.linear_sums};
      terms = {dz, dz * normal};
    }
    for (std::size_t i = 0;
         key.pass == Pass::backward_parameters && i < activated.parameter_slopes.size(); ++i) {
      fields.push_back(&args.parameter_sums[i]);
      terms.push_back(dy * activated.parameter_slopes[i]);
    }
    return dz * (key.op == Op::softmax
                     ? normal
                     : of_member(sweep, in.scale, at) * affine.weight(sweep.kept(at)));
  };

  if (key.op == Op::softmax && key.pass == Pass::backward) {
    sweep.map(args.direct, DType::f32, gradients);
    sweep.output.feeds_sums = true;
    return sweep;
  }
  const std::vector<Expr> sums = sweep.reduce([&](Element& at) {
    at.write(args.direct, gradients(at), DType::f32);
    return terms;
  });
  sweep.emit(fields, sums);
  return sweep;
}

Sweep projections(Operands& operands, const NormSweepKey& key, const SweepOptions& options) {
  const auto& args = operands.bind<detail::ProjectionsArguments>();
  Sweep sweep = sweep_over(operands, key, options, args.normalization.x, key.dtype, &args.terms);
  const std::vector<Expr> sums = sweep.reduce([&](Element& at) -> std::vector<Expr> {
    const Expr direct = at.read(args.direct, DType::f32);
    if (key.op == Op::softmax) return {direct};  // its u has the factor x̂ already
    const Expr along_x = direct * normalized(sweep, key.op, args.normalization, at);
    if (key.op == Op::rms_norm) return {along_x};
    return {direct, along_x};
  });
  std::vector<const AnyBuffer*> fields{&args.projections.linear_sums};
  if (subtracts_mean(key.op)) fields.insert(fields.begin(), &args.projections.constant_sums);
  sweep.emit(fields, sums);
  return sweep;
}

Sweep input_gradient(Operands& operands, const NormSweepKey& key, const SweepOptions& options) {
  const auto& args = operands.bind<detail::InputGradientArguments>();
  Sweep sweep = sweep_over(operands, key, options, args.direct, DType::f32);
  sweep.map(args.dx, key.dtype, [&](Element& at) {
    const Expr direct = at.read(args.direct, DType::f32);
    Expr normal = normalized(sweep, key.op, args.normalization, at);
    if (key.op == Op::softmax) normal = at.recall_or(args.probabilities, normal);
    const Expr dx =
        fma(normal, of_member(sweep, args.linear, at) * -1.0F,
            subtracts_mean(key.op) ? direct - of_member(sweep, args.constant, at) : direct);
    const bool may_only_round = key.op == Op::batch_norm && key.dtype != DType::f32;
    return may_only_round ? if_else(at.is_present(args.normalization.x), dx, direct) : dx;
  });
  sweep.output.feeds_sums = true;  // the subtraction cancels like one
  return sweep;
}

}  // namespace

Sweep define_norm(Operands& operands, const NormActivationKey& key, const SweepOptions& options) {
  return (key.pass == Pass::forward ? norm_forward : norm_backward)(operands, key, options);
}

Sweep define_norm(Operands& operands, const NormSweepKey& key, const SweepOptions& options) {
  switch (key.sweep) {
    case detail::NormSweep::moments: return moments(operands, key, options);
    case detail::NormSweep::projections: return projections(operands, key, options);
    case detail::NormSweep::input_gradient: break;
  }
  return input_gradient(operands, key, options);
}

}  // namespace lull::generators
