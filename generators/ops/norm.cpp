#include "ops/norm.h"

#include <limits>

#include "math/exp.h"

namespace lull::generators {
namespace {

class Norm {
 public:
  Norm(Sweep& sweep, const KernelKey& key) : sweep_(sweep), op_(key.op) {}

  /// Sums of x − pivot and of its square. The pivot is the mean of the block's first quarter. It is
  /// at most √3 deviations from the block's, so the variance cancels no more than two bits.
  void moments() {
    using detail::kPivotShare;
    const auto values = [&](const Place& at) { return std::vector{x(at)}; };
    if (op_ == Op::rms_norm) {
      sweep_.emit(sweep_.reduce([&](const Place& at) { return std::vector{x(at) * x(at)}; }), 2);
      return;
    }
    // A masked block's maximum stays finite, so that its terms are 0 and not NaN.
    constexpr Sweep::Monoid kMax{
        std::numeric_limits<float>::lowest(),
        [](const Expr& most, const Expr& term) { return select(term > most, term, most); }};
    const Func pivots = sweep_.per_block(
        op_ == Op::softmax ? sweep_.reduce(values, kMax)[0]
                           : exact_if_constant(sweep_.reduce(values, Sweep::kSum, kPivotShare)[0] /
                                               Halide::cast<float>(sweep_.count(kPivotShare))));
    const Expr pivot = pivots(sweep_.kept(), sweep_.block, sweep_.image);

    std::vector<Expr> sums = sweep_.reduce([&](const Place& at) -> std::vector<Expr> {
      if (op_ == Op::softmax) return {keep(decay(pivot - x(at)), at)};
      const Expr deviation = x(at) - pivot;
      return {deviation, deviation * deviation};
    });
    sums.insert(sums.begin(), pivot);
    sweep_.emit(sums);
  }

  void forward() {
    const Place at = sweep_.here();
    Expr z;
    if (sweep_.has_images) {  // the statistics and the weight are both a channel's, so they merge
      const auto merged = [&](const Expr& value) {
        return sweep_.channels.stage(value, {sweep_.image})(sweep_.kept(), sweep_.image);
      };
      z = fma(x(at) - of_member(Slot::center, at), merged(of_member(Slot::scale, at) * weight(at)),
              merged(fma(of_member(Slot::offset, at), weight(at), bias(at))));
    } else if (op_ == Op::layer_norm) {
      z = affine(fma(x(at) - of_member(Slot::center, at), of_member(Slot::scale, at),
                     of_member(Slot::offset, at)),
                 at);
    } else if (op_ == Op::rms_norm) {
      z = affine(normalized(at), at);
    } else {
      z = kept_or(decay(of_member(Slot::center, at) - x(at)), at) * of_member(Slot::scale, at);
    }
    sweep_.map(sweep_.activate(z, at).value_for(sweep_.dtype), sweep_.dtype);
  }

  void backward(bool sums_parameters) {
    if (op_ == Op::softmax && !sums_parameters) {
      sweep_.map(gradients(sweep_.here(), false).front(), DType::f32);
      sweep_.output.feeds_sums = true;
    } else {
      sweep_.emit(sweep_.reduce([&](const Place& at) {
        std::vector<Expr> terms = gradients(at, sums_parameters);
        terms[1] =
            sweep_.tensor(Slot::y, DType::f32).also_store(sweep_.index(at), terms[0], terms[1]);
        terms.erase(terms.begin());
        return terms;
      }));
    }
  }

  void projections() {
    const auto terms = [&](const Place& at) -> std::vector<Expr> {
      if (op_ == Op::softmax) return {direct(at)};
      if (op_ == Op::rms_norm) return {direct(at) * normalized(at)};
      return {direct(at), direct(at) * normalized(at)};
    };
    sweep_.emit(sweep_.reduce(terms), subtracts_mean(op_) ? 0 : 1);
  }

  void input_gradient() {
    const Place at = sweep_.here();
    Expr dx = direct(at);
    if (subtracts_mean(op_)) dx -= of_member(Slot::correction, at);
    dx = fma(op_ == Op::softmax ? kept_or(normalized(at), at) : normalized(at),
             of_member(Slot::correction + 1, at) * -1.0F, dx);
    // In inference nothing passes through the statistics, and all that is left is to round.
    if (op_ == Op::batch_norm && sweep_.dtype != DType::f32)
      dx = if_else(sweep_.tensor(Slot::x, sweep_.dtype).is_present(), dx, direct(at));
    sweep_.map(dx, sweep_.dtype);
    sweep_.output.feeds_sums = true;  // the subtraction cancels like one
  }

 private:
  /// The rounded mean of equal values can miss them by a few ULP, whose square overflows from about
  /// 1e26 up, and so can their sum. The block's first value then takes the mean's place.
  [[nodiscard]] Expr exact_if_constant(const Expr& mean) const {
    const Expr first = x(sweep_.start_of_block());
    const Expr distance = abs(mean - first);
    return select(distance > abs(first) * 0x1p-19F && distance < std::numeric_limits<float>::max(),
                  mean, first);
  }

  [[nodiscard]] Expr x(const Place& at) const { return sweep_.load(Slot::x, at); }
  [[nodiscard]] Expr direct(const Place& at) const {
    return sweep_.tensor(Slot::dy, DType::f32).load(sweep_.index(at));
  }

  [[nodiscard]] Expr of_member(Slot slot, const Place& at) const {
    return sweep_.operands.buffer(slot, 2)(sweep_.has_images ? sweep_.kept(at) : at.row, at.image);
  }

  Expr of_channel(Func& stage, Slot slot, float otherwise, const Place& at) const {
    if (!stage.defined())
      stage = sweep_.channels.stage(
          sweep_.operands.buffer(slot, 1).load_or({sweep_.kept()}, otherwise));
    return stage(sweep_.kept(at));
  }
  Expr weight(const Place& at) { return of_channel(weight_, Slot::weight, 1, at); }
  Expr bias(const Place& at) { return of_channel(bias_, Slot::bias, 0, at); }

  [[nodiscard]] Expr normalized(const Place& at) const {
    const Expr scale = of_member(Slot::scale, at);
    if (op_ == Op::rms_norm) return x(at) * scale;
    const Expr center = of_member(Slot::center, at);
    return (op_ == Op::softmax ? decay(center - x(at)) : x(at) - center) * scale;
  }

  // Softmax's exponentials cost as much as an activation. Where the runtime has room for them in
  // the cache, one sweep keeps them for the next.
  [[nodiscard]] Expr keep(const Expr& value, const Place& at) const {
    return sweep_.tensor(Slot::saved, DType::f32).also_store(sweep_.index(at), value, value);
  }
  [[nodiscard]] Expr kept_or(const Expr& value, const Place& at) const {
    const Operand& kept = sweep_.tensor(Slot::saved, DType::f32);
    return if_else(kept.is_present(), kept.load(sweep_.index(at)), value);
  }

  Expr affine(const Expr& normal, const Place& at) {
    return op_ == Op::softmax ? normal : fma(normal, weight(at), bias(at));
  }

  /// u, and then the terms of dbias, of dweight and of the activation's parameters.
  std::vector<Expr> gradients(const Place& at, bool of_parameters) {
    const Expr normal = normalized(at);
    const Expr dy = sweep_.load(Slot::dy, at);
    const Activated activated = sweep_.activate(affine(normal, at), at);
    const Expr dz = dy * activated.slope;
    std::vector<Expr> terms;
    if (op_ == Op::softmax)
      terms = {dz * keep(normal, at)};
    else
      terms = {dz * (of_member(Slot::scale, at) * weight(at)), dz, dz * normal};
    for (const Expr& slope : activated.parameter_slopes) {
      if (of_parameters) terms.push_back(dy * slope);
    }
    return terms;
  }

  Sweep& sweep_;
  Op op_;
  Func weight_, bias_;
};

}  // namespace

void define_norm(Sweep& sweep, const KernelKey& key) {
  Norm norm(sweep, key);
  switch (key.pass) {
    case Pass::moments: return norm.moments();
    case Pass::forward: return norm.forward();
    case Pass::projections: return norm.projections();
    case Pass::input_gradient: return norm.input_gradient();
    default: return norm.backward(key.pass == Pass::backward_parameters);
  }
}

}  // namespace lull::generators
