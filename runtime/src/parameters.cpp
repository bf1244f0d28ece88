#include "parameters.h"

namespace lull::detail {
namespace {

struct Names {
  const char* value;
  const char* gradient;
};

/// For messages. Chains, and activations that the API has no struct for, get numbers.
Names names_of_parameter(const ActivationView::Name& name, std::size_t index) {
  using List = std::array<Names, kMaxParameters>;
  static constexpr List kHesitation{
      {{"alpha", "alpha's gradient"}, {"beta", "beta's gradient"}, {"phase", "phase's gradient"}}};
  static constexpr List kSnake{{{"Snake's a", "a's gradient"}, {"Snake's b", "b's gradient"}}};
  static constexpr List kNumbered{{{"parameter 1", "gradient 1"},
                                   {"parameter 2", "gradient 2"},
                                   {"parameter 3", "gradient 3"},
                                   {"parameter 4", "gradient 4"},
                                   {"parameter 5", "gradient 5"},
                                   {"parameter 6", "gradient 6"}}};
  Names names{};
  if (name.hash == Swish::kName.hash && index == 0) names = kHesitation[1];
  if (name.hash == Snake::kName.hash) names = kSnake[index];
  for (const auto& known : {Hesitation::kName, Hesitation::kPhasedName, Hesitation::kRandomName}) {
    if (name.hash == known.hash) names = kHesitation[index];
  }
  return names.value != nullptr ? names : kNumbered[index];
}

/// Spreads every bit of a seed over the whole key, so that nearby seeds are unrelated (SplitMix64).
std::uint64_t key_for(std::uint64_t seed) {
  std::uint64_t key = seed + 0x9e3779b97f4a7c15U;
  key = (key ^ key >> 30U) * 0xbf58476d1ce4e5b9U;
  key = (key ^ key >> 27U) * 0x94d049bb133111ebU;
  return key ^ key >> 31U;
}

Spread spread_over(const char* name, const Shape& given, const Shape& shape, Spread per_channel,
                   bool per_element) {
  if (product_from(given, 0) == 1) return {};
  const int rank = shape.rank();
  if (given.rank() == 1 && given[0] == per_channel.count) return per_channel;

  // Otherwise the shapes align at their ends, and one run of dimensions must match.
  const int shift = rank - given.rank();
  int first = 0;
  int last = given.rank() - 1;
  while (given[first] == 1) ++first;
  while (given[last] == 1) --last;
  bool matches = first + shift >= 0;
  for (int i = first; matches && i <= last; ++i) matches = given[i] == shape[i + shift];
  const Spread spread{matches ? product_from(shape, last + shift + 1) : 0, product_from(given, 0)};
  require(matches && (per_element || spread == per_channel), name,
          ": expected one value, or one for each of ", per_channel.count, " channels",
          per_element ? ", or trailing dimensions of " : " of ", shape, ", got ", given);
  return spread;
}

}  // namespace

std::int64_t product_from(const Shape& shape, int axis, int end) {
  std::int64_t product = 1;
  for (; axis < std::min(end, shape.rank()); ++axis) product *= shape[axis];
  return product;
}

Spread channels_of(const Shape& shape, Layout layout) {
  const int rank = shape.rank();
  const int axis = layout == Layout::channels_first && rank > 1 ? 1 : rank - 1;
  return {product_from(shape, axis + 1), rank == 0 ? 1 : shape[axis]};
}

Parameters::Parameters(Checker& checker, const ActivationView& act, const Shape& shape,
                       Spread channels, bool per_element)
    : act_(act) {
  for (; size_ < entries_.size() && act.parameters[size_] != nullptr; ++size_) {
    const Parameter& parameter = *act.parameters[size_];
    Entry& entry = entries_[size_] = {{}, nullptr, parameter.constant, nullptr};
    if (parameter.random) drawn_ |= 1U << size_;
    const Tensor& values = parameter.values;
    if (!values.is_present()) continue;

    const char* name = names_of_parameter(act.name, size_).value;
    require_dense(name, checker.input(name, values, {values.shape(), DType::f32}));
    entry.spread = spread_over(name, values.shape(), shape, channels, per_element);
    entry.values = static_cast<const float*>(values.data());
  }
}

void Parameters::check_gradients(Checker& checker, std::int64_t elements) {
  for (std::size_t i = 0; i < size_; ++i) {
    const Parameter& parameter = *act_.parameters[i];
    if (!parameter.gradient.is_present()) continue;

    const char* name = names_of_parameter(act_.name, i).gradient;
    const Shape scalar = parameter.gradient.shape().rank() == 0 ? Shape{} : Shape{1};
    const Shape& shape = parameter.values.is_present() ? parameter.values.shape() : scalar;
    require_dense(name, checker.output(name, parameter.gradient, {shape, DType::f32}));
    require_summable(name, elements / std::max<std::int64_t>(entries_[i].spread.count, 1));
    entries_[i].gradient = static_cast<float*>(parameter.gradient.data());
    gradients_ |= 1U << i;
  }
}

void Parameters::check_against(const Kernel& kernel) const {
  const auto [count, trainable, drawn] = kernel.signature;
  const auto first_of = [&](unsigned bits) {
    return names_of_parameter(act_.name, std::countr_zero(bits)).value;
  };
  if (size_ != count) {
    fail(Code::invalid_argument, "act: expected ", count, " parameters for ", act_.name.whole(),
         ", got ", static_cast<std::int64_t>(size_));
  }
  if (const unsigned stray = gradients_ & ~unsigned{trainable}; stray != 0) {
    fail(Code::invalid_argument, first_of(stray),
         ": it has no gradient, but a tensor was given for one");
  }
  if (const unsigned stray = drawn_ & ~unsigned{drawn}; stray != 0) {
    fail(Code::invalid_argument, first_of(stray), ": expected a number or a tensor, got Random");
  }
  if (drawn_ != drawn) {
    fail(Code::invalid_argument, first_of(drawn & ~drawn_), ": expected Random, got a value");
  }
}

const Parameters::Entry& Parameters::of_sum(const Kernel& kernel, int sum) const {
  unsigned trainable = kernel.signature.trainable;
  for (; sum > 0; --sum) trainable &= trainable - 1;
  return entries_[std::countr_zero(trainable)];
}

void Parameters::describe(Arguments& arguments, std::int64_t first, std::int64_t count,
                          Form form) const {
  for (std::size_t i = 0; i < size_; ++i) {
    const auto& [spread, values, constant, gradient] = entries_[i];
    Buffer& buffer = arguments[Slot::parameter + static_cast<int>(i)];
    arguments.constants[i] = constant;
    if (const auto& random = act_.parameters[i]->random) arguments.keys[i] = key_for(random->seed);
    if (spread.count == 1) {
      detail::describe(buffer, values, {{values == nullptr ? 0 : 1, 1}});
    } else {
      const bool varies = form == Form::rows || spread.inner == 1;
      detail::describe(buffer, values + first / spread.inner % spread.count,
                       {{varies ? count : 1, 1}});
    }
  }
}

}  // namespace lull::detail
