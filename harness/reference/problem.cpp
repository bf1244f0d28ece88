#include "reference/problem.h"

#include <fmt/format.h>

#include <numeric>

namespace lull::harness {
std::size_t digest(const std::map<std::string, Array>& arrays) {
  std::size_t hash = 0;
  for (const auto& [name, array] : arrays) {
    const std::string_view bytes(reinterpret_cast<const char*>(array.bytes().data()),
                                 array.bytes().size());
    hash = hash * 31 + std::hash<std::string_view>{}(bytes);
  }
  return hash;
}

std::unique_ptr<Problem> Problem::make(const Call& call, const Arrays& given) {
  if (is_norm(call.op)) return make_norm_problem(call, given);
  return call.is_product() ? make_linear_problem(call, given)
                           : make_elementwise_problem(call, given);
}

std::vector<std::unique_ptr<Problem>> make_steps(const Call& call, bool is_unfused) {
  const bool is_backward = call.phase == Phase::backward;
  std::vector<std::unique_ptr<Problem>> steps;
  for (const Call& step : is_unfused ? unfused(call) : std::vector{call}) {
    // Only the two products of a gated pair are not one after the other.
    const bool follows = !steps.empty() && !(step.is_product() && steps.back()->call.is_product());
    Arrays given;
    if (follows) given.emplace(is_backward ? "dy" : "x", (*steps.back())[is_backward ? "dx" : "y"]);
    steps.push_back(Problem::make(step, given));
  }
  return steps;
}

Problem::Problem(const Call& description, Arrays given)
    : call(description),
      reference(reference_for(call.activation)),
      inputs(std::move(given)),
      activation_{std::string_view(reference.name)} {}

Array& Problem::add(Arrays& arrays, const std::string& name, std::vector<std::int64_t> shape,
                    Storage storage) {
  Array& array =
      arrays.try_emplace(name, call, std::move(shape), storage.dtype, storage.row_padding)
          .first->second;
  if (operands_++ == call.damaged_operand) {
    const bool may_overlap = &arrays == &outputs && inputs.at("x").size() > 0;
    array.pose_as(
        damaged(array.tensor(), call.damage, may_overlap ? inputs.at("x").tensor() : Tensor()));
  }
  if (call.in_place && name == "y") inputs.at("x").pose_as(array.tensor());
  return array;
}

Array& Problem::add_input(const std::string& name, std::vector<std::int64_t> shape, double low,
                          double high, std::optional<Storage> storage) {
  if (inputs.contains(name)) return inputs.at(name);
  const auto [dtype, padding] = storage.value_or(Storage{call.dtype, call.row_padding});
  Array& array = add(inputs, name, std::move(shape), {dtype, padding});

  const bool is_activated = name == "saved" || (name == "x" && is_elementwise(call.op));
  if (call.inputs == Inputs::subnormal && (is_activated || name == "x")) {
    high = dtype == DType::f16 ? 0x1p-14 : 0x1p-126;
    low = -high;
  } else if (call.inputs == Inputs::very_negative && (is_activated || name == "bias")) {
    low = -110;  // a sigmoid turns subnormal at −87, and 0 at −104
    high = -80;
  }
  if (call.memory != Memory::untouched)
    array.fill(call.seed + (std::uint64_t{ActivationView::Name(name).hash} << 32U), low, high);
  return array;
}

Tensor Problem::add_output(const std::string& name, std::vector<std::int64_t> shape, double cost,
                           Expectation expectation, std::optional<Storage> storage) {
  expected_[name] = {cost, std::move(expectation)};
  const auto [dtype, padding] = storage.value_or(Storage{call.dtype, call.row_padding});
  // Rows of outputs are spaced unlike those of inputs, so that a borrowed stride shows.
  return add(outputs, name, std::move(shape), {dtype, 2 * padding}).tensor();
}

Tensor Problem::add_gradient(const std::string& name, std::vector<std::int64_t> shape, double cost,
                             Expectation expectation, std::optional<Storage> storage) {
  if ((call.omitted >> gradients_++ & 1U) != 0) return {};
  return add_output(name, std::move(shape), cost, std::move(expectation), storage);
}

void Problem::add_parameters(const std::vector<std::int64_t>& shape, Expectation input,
                             Expectation upstream) {
  activation_input_ = std::move(input);
  const std::int64_t size = product_of(shape);
  const std::size_t axis =
      call.layout == Layout::channels_first && shape.size() > 1 ? 1 : shape.size() - 1;

  for (std::size_t i = 0; i < reference.parameters.size(); ++i) {
    const auto& [name, usual, low, high, role] = reference.parameters[i];
    ParameterPlace& place = parameters_[i];
    activation_.parameters[i] = &place.argument;
    if (role == Role::drawn) {
      place.argument = Random{call.seed + i};
      continue;
    }
    ParameterKind kind = call.parameters;
    if (kind == ParameterKind::mixed && i == 0) kind = ParameterKind::trailing;
    if (kind == ParameterKind::mixed) kind = static_cast<ParameterKind>((call.seed / 4 + i) % 4);

    std::vector<std::int64_t> own{1};
    if (kind == ParameterKind::per_channel) {
      own = {shape[axis]};
      place.inner = product_of(std::span(shape).subspan(axis + 1));
    } else if (kind == ParameterKind::trailing) {
      own.assign(shape.begin() + static_cast<std::ptrdiff_t>((call.seed / 16 + i) % shape.size()),
                 shape.end());
      if (own.size() == 1)
        own.insert(own.begin(), 1);  // a 1-D parameter would run along the channels
    }
    place.argument = usual;
    if (kind != ParameterKind::constant) {
      place.values = &add_input(name, own, low, high, kVector);
      place.argument = place.values->tensor();
    }

    if (call.phase != Phase::backward || !call.parameter_gradients || role != Role::trainable)
      continue;
    const std::int64_t count = product_of(own);
    const auto gradient = [=, this, inner = place.inner](std::int64_t at) {
      Total total;
      for (std::int64_t start = at * inner; start < size; start += count * inner) {
        for (std::int64_t index = start; index < start + inner; ++index) {
          total.add(times(upstream(index), point(index).parameter_slopes[i]));
        }
      }
      return total.result();
    };
    const double cost = kActivationCost * static_cast<double>(size) / static_cast<double>(count);
    place.argument.gradient = add_gradient(fmt::format("d{}", name), own, cost, gradient, kVector);
  }
}

Point Problem::point(std::int64_t index) const {
  ParameterValues values{};
  for (std::size_t i = 0; i < reference.parameters.size(); ++i) {
    const auto& [array, inner, argument] = parameters_[i];
    values[i] = argument.random    ? random_phase(argument.random->seed, position(index))
                : array == nullptr ? argument.constant
                                   : (*array)[index / inner % array->size()];
  }
  return reference.near(activation_input_(index), values);
}

std::optional<std::string> Problem::check_output(const std::string& name, double effort) const {
  const Array& array = outputs.at(name);
  const auto& [cost, expectation] = expected_.at(name);
  if (!array.gaps_are_untouched()) return fmt::format("{} was written between its rows", name);

  // A step that shares no factor with the size reaches every position within tiles and rows.
  const double affordable = std::max(effort / std::max(cost, 1.0), 2.0);
  auto step =
      static_cast<std::int64_t>(std::max(static_cast<double>(array.size()) / affordable, 1.0));
  while (step > 1 && std::gcd(step, array.size()) != 1) ++step;

  for (std::int64_t i = array.size() - 1, sample = i; i >= 0; --i) {
    const double got = array[i];
    if (i == sample) {
      sample -= step;
    } else if (std::isfinite(got)) {
      continue;
    }
    const Approx expected = expectation(i);
    if (!expected.accepts(got, array.dtype())) {
      return fmt::format("{}[{}] is {:.9g}, not {:.9g} ± {:.2g}", name, i, got, expected.value,
                         expected.tolerance(array.dtype()));
    }
  }
  return std::nullopt;
}

std::optional<std::string> Problem::check(double effort) const {
  for (const auto& [name, array] : outputs) {
    if (auto fault = check_output(name, effort)) return fault;
  }
  return std::nullopt;
}

Status Problem::prepare(Context& context) {
  for (const auto& [name, array] : inputs) array.upload();
  if (call.in_place) {
    const Array& x = inputs.at("x");
    Array& y = outputs.at("y");
    for (std::int64_t i = 0; i < x.size(); ++i) y.set(i, x[i]);
    y.upload();
  }
  forget();
  return pack(context);
}

Status Problem::run_once(Context& context) {
  for (const auto& [name, array] : outputs) array.upload();
  Status status = prepare(context);
  if (status) status = run(context);
  for (const auto* arrays : {&inputs, &outputs}) {
    for (const auto& [name, array] : *arrays) array.download();
  }
  return status;
}

std::optional<std::string> Problem::verify(Context& context, double effort) {
  for (auto& [name, array] : outputs) array.poison();
  const Status status = run_once(context);
  return status ? check(effort) : status.message();
}

}  // namespace lull::harness
