#include "reference/reference.h"

#include <fmt/ranges.h>

#include <numbers>

#include "support/suggest.h"

namespace lull::harness {
namespace {

using std::abs;
constexpr double kTwoPi = 2 * std::numbers::pi;

double rounded(double value) { return round_to(DType::f32, value); }

Point identity(double x, const ParameterValues& /*none*/) { return {{x, 0}, {1, 0}}; }

/// A sigmoid below 2⁻¹²⁶ may count as 0, and with it the whole of `value`.
Approx within(double value, double error, double sigmoid) {
  return {value, sigmoid < 0x1p-126 ? std::max(abs(value), error) : error};
}

Point sigmoid(double x, const ParameterValues& /*none*/) {
  const double s = 1 / (1 + std::exp(-x));
  const double slope = s / (1 + std::exp(x));
  return {{s, ulps(4, s)}, {slope, ulps(8, slope)}};
}

Point swish(double x, const ParameterValues& parameters) {
  const double t = rounded(parameters[0] * x);
  const double s = 1 / (1 + std::exp(-t));
  const double rest = 1 / (1 + std::exp(t));
  const bool is_flat = s == 0 || rest == 0;  // the limits, where the formulas read ∞·0
  const double value = s == 0 ? 0 : x * s;
  const double bend = is_flat ? 0 : t * s * rest;
  const double dbeta = is_flat ? 0 : x * x * s * rest;
  return {within(value, ulps(4, value), s),
          within(s + bend, ulps(8, std::max(s, abs(bend))), s),
          {within(dbeta, ulps(8, dbeta), std::min(s, rest))}};
}

struct Angle {
  double sin, cos;

  /// Exact at every quarter turn.
  static Angle turns(double count) {
    const double within_turn = std::remainder(count, 1.0);
    const double quarters = std::nearbyint(4 * within_turn);
    const double rest = kTwoPi * (within_turn - quarters / 4);
    Angle angle{std::sin(rest), std::cos(rest)};
    for (int i = 0; i < (static_cast<int>(quarters) + 4) % 4; ++i) angle = {angle.cos, -angle.sin};
    return angle;
  }

  Angle operator+(const Angle& other) const {
    return {sin * other.cos + cos * other.sin, cos * other.cos - sin * other.sin};
  }
};

Point hesitation(double x, const ParameterValues& parameters) {
  const double alpha = parameters[0], beta = parameters[1], phi = parameters[2];
  constexpr double kAny = INFINITY;
  if (std::isnan(x + beta + phi)) return {{NAN}, {NAN}, {{{NAN}, {NAN}}}};
  const Approx any_slope{1 + 0 * alpha, abs(alpha) + ulps(1, 1 + abs(alpha))};
  if (std::isinf(x)) return {{x + 0 * alpha}, any_slope, {{{0, kAny}, {0, kAny}}}};

  const double u = beta * x;
  const Angle phase = Angle::turns(phi);
  const Angle theta = Angle::turns(u) + phase;
  double d = (theta.sin - phase.sin) / (kTwoPi * beta);
  double dd_dbeta = (x * theta.cos - d) / beta;
  if (abs(u) < 1e-3) {
    // The closed forms cancel here. D is the integral of cos θ over [0, x]: use Gauss's rule.
    d = dd_dbeta = 0;
    for (const double node : {-1, 0, 1}) {
      const double weight = (node == 0 ? 8 : 5) / 18.0;
      const double t = x * (1 + node * std::sqrt(0.6)) / 2;
      const Angle at_t = Angle::turns(beta * t) + phase;
      d += weight * x * at_t.cos;
      dd_dbeta -= weight * x * kTwoPi * t * at_t.sin;
    }
  }

  const Approx value{x + alpha * d, ulps(4, (1 + abs(alpha)) * x)};
  if (abs(u) >= 0x1p22) return {value, any_slope, {{{0, kAny}, {0, kAny}}}};
  const double dbeta_error =
      abs(u) < 0.1 ? 1e-4 * std::numbers::pi * abs(alpha) * x * x * (abs(phase.sin) + abs(u))
                   : ulps(8, alpha * std::max(abs(x), 1 / abs(kTwoPi * beta)) / beta);
  // Stricter than the promise near β = 0, where the formula's terms grow without bound.
  const double d_error = ulps(8, std::min(abs(x), 1 / abs(kTwoPi * beta)));
  return {value,
          {1 + alpha * theta.cos, ulps(8, std::max(1.0, abs(alpha)))},
          {{{d, d_error}, {alpha * dd_dbeta, dbeta_error}}}};
}

Point snake(double x, const ParameterValues& parameters) {
  const double a = parameters[0];
  const double b = parameters[1];
  const double alpha = rounded(a / b);
  const double beta = rounded(a / std::numbers::pi);
  Point point = hesitation(x, {alpha, beta, -0.25});
  const Approx d = point.parameter_slopes[0];
  if (std::isinf(d.error) || std::isnan(d.value)) return point;
  point.parameter_slopes = {
      {{x * Angle::turns(beta * x).sin / b, ulps(8, x / b)},
       {-std::pow(Angle::turns(beta * x / 2).sin / b, 2), ulps(8, 1 / (b * b))}}};
  return point;
}

Reference chain(const Reference& first, const Reference& second) {
  const std::size_t split = first.parameters.size();
  Reference both{first.name + "_then_" + second.name, first.parameters, {}};
  for (ReferenceParameter parameter : second.parameters) {
    parameter.name.insert(0, "then_");
    both.parameters.push_back(parameter);
  }
  both.at = [=](double x, const ParameterValues& parameters) {
    ParameterValues own{}, rest{};
    std::copy_n(parameters.begin(), split, own.begin());
    std::copy_n(parameters.begin() + split, second.parameters.size(), rest.begin());
    const Point inner = first.at(x, own);
    const Point outer = second.near(inner.value, rest);
    Point point{outer.value, outer.slope * inner.slope};
    for (std::size_t i = 0; i < split; ++i)
      point.parameter_slopes[i] = outer.slope * inner.parameter_slopes[i];
    std::copy_n(outer.parameter_slopes.begin(), second.parameters.size(),
                point.parameter_slopes.begin() + split);
    return point;
  };
  return both;
}

const std::vector<Reference>& plain_references() {
  const ReferenceParameter alpha{"alpha", 1, -0.5, 1.5}, beta{"beta", 1, -0.5, 1.5};
  static const std::vector<Reference> all{
      {"identity", {}, identity},
      {"sigmoid", {}, sigmoid},
      {"swish", {{"beta", 1, -0.5, 2}}, swish},
      {"hesitation", {alpha, beta}, hesitation},
      {"phased_hesitation", {alpha, beta, {"phase", 0.3, -1, 1, Role::fixed}}, hesitation},
      {"random_sleep", {alpha, beta, {"phase", 0.3, 0, 1, Role::drawn}}, hesitation},
      {"snake", {{"a", 1, -1, 3}, {"b", 1, 0.5, 2}}, snake},
  };
  return all;
}

}  // namespace

const std::vector<Reference>& references() {
  static const std::vector<Reference> all = [] {
    std::vector<Reference> list = plain_references();
    for (const Reference& first : std::span(plain_references()).subspan(1)) {
      for (const Reference& second : std::span(plain_references()).subspan(1))
        list.push_back(chain(first, second));
    }
    return list;
  }();
  return all;
}

double random_phase(std::uint64_t seed, std::uint64_t position) {
  std::uint64_t key = seed + 0x9e3779b97f4a7c15U;
  for (const auto& [shift, factor] :
       {std::pair(30, 0xbf58476d1ce4e5b9U), {27, 0x94d049bb133111ebU}, {31, 1}})
    key = (key ^ key >> shift) * factor;
  auto h = static_cast<std::uint32_t>(position + key);
  h = (h ^ h >> 16) * 0x7feb352dU;
  h = (h ^ h >> 15 ^ static_cast<std::uint32_t>((position >> 32) + (key >> 32))) * 0x846ca68bU;
  h = (h ^ h >> 16) * 0x9e3779b1U;
  return (h >> 8) * 0x1p-24;
}

detail::Signature Reference::signature() const {
  detail::Signature bits;
  for (const ReferenceParameter& parameter : parameters) {
    if (parameter.role == Role::trainable) bits.trainable |= 1U << bits.parameters;
    if (parameter.role == Role::drawn) bits.drawn |= 1U << bits.parameters;
    ++bits.parameters;
  }
  return bits;
}

const Reference& reference_for(std::string_view name) {
  const auto found = std::ranges::find(references(), name, &Reference::name);
  if (found != references().end()) return *found;
  std::vector<std::string_view> known;
  for (const Reference& reference : references()) known.emplace_back(reference.name);
  throw std::invalid_argument(fmt::format(
      "unknown activation '{}'; expected one of {}, or two of them as first_then_second.{}", name,
      fmt::join(std::span(known).first(plain_references().size()), ", "),
      did_you_mean(name, known)));
}

Point Reference::near(const Approx& x, const ParameterValues& parameters) const {
  Point point = at(x.value, parameters);
  if (x.error == 0 || !std::isfinite(x.value)) return point;
  // The interval is tiny, so whatever moves with x is farthest from its centre at one of the ends.
  const Point centre = point;
  for (const double end : {x.value - x.error, x.value + x.error}) {
    const Point moved = at(end, parameters);
    const auto widen = [](Approx& bound, const Approx& middle, const Approx& edge) {
      bound.error = std::max(bound.error, abs(edge.value - middle.value) + edge.error);
    };
    widen(point.value, centre.value, moved.value);
    widen(point.slope, centre.slope, moved.slope);
    for (std::size_t i = 0; i < this->parameters.size(); ++i) {
      widen(point.parameter_slopes[i], centre.parameter_slopes[i], moved.parameter_slopes[i]);
    }
  }
  return point;
}

}  // namespace lull::harness
