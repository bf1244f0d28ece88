#include "checks/parameters.h"

namespace lull::detail {
namespace {

/// Mixes every bit of a seed into the whole key, so that nearby seeds are unrelated (SplitMix64).
std::uint64_t key_for(std::uint64_t seed) {
  std::uint64_t key = seed + 0x9e3779b97f4a7c15U;
  key = (key ^ key >> 30U) * 0xbf58476d1ce4e5b9U;
  key = (key ^ key >> 27U) * 0x94d049bb133111ebU;
  return key ^ key >> 31U;
}

Broadcast broadcast_over(const char* name, const Shape& given, const Shape& shape,
                         Broadcast per_channel, bool per_element) {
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
  const Broadcast broadcast{matches ? product_from(shape, last + shift + 1) : 0,
                            product_from(given, 0)};
  require(matches && (per_element || broadcast == per_channel), name,
          ": expected one value, or one for each of ", per_channel.count, " channels",
          per_element ? ", or trailing dimensions of " : " of ", shape, ", got ", given);
  return broadcast;
}

}  // namespace

CheckedParameters::CheckedParameters(Checker& checker, const ActivationView& act,
                                     const Shape& shape, Broadcast channels, bool per_element)
    : Parameters(act) {
  const std::span activations = built_activations();
  const auto found = std::ranges::find(activations, act.name.hash, &BuiltActivation::hash);
  built_ = found == activations.end() ? nullptr : &*found;

  unsigned drawn = 0;
  for (; size_ < entries_.size() && act.parameters[size_] != nullptr; ++size_) {
    const Parameter& parameter = *act.parameters[size_];
    Entry& entry = entries_[size_] = {{}, nullptr, parameter.constant, 0, nullptr};
    if (parameter.random) {
      drawn |= 1U << size_;
      entry.key = key_for(parameter.random->seed);
    }
    const Tensor& values = parameter.values;
    if (!values.is_present()) continue;

    const char* name = name_of(size_).value;
    require_dense(name, checker.input(name, values, {values.shape(), DType::f32}));
    entry.broadcast = broadcast_over(name, values.shape(), shape, channels, per_element);
    entry.values = static_cast<const float*>(values.data());
  }
  if (built_ != nullptr) check_signature(drawn);
}

void CheckedParameters::check_signature(unsigned drawn) {
  signature_ = built_->signature;
  if (size_ != signature_.parameters) {
    fail(Code::invalid_argument, "act: expected ", signature_.parameters, " parameters for ",
         act_.name.whole(), ", got ", static_cast<std::int64_t>(size_));
  }
  if (drawn == signature_.drawn) return;
  const int first = std::countr_zero(drawn ^ signature_.drawn);
  fail(Code::invalid_argument, name_of(first).value,
       (drawn >> first & 1U) != 0 ? ": expected a number or a tensor, got Random"
                                  : ": expected Random, got a value");
}

void CheckedParameters::check_gradients(Checker& checker, std::int64_t elements) {
  for (std::size_t i = 0; i < size_; ++i) {
    const Parameter& parameter = *act_.parameters[i];
    if (!parameter.gradient.is_present()) continue;

    const char* name = name_of(i).gradient;
    const Shape scalar = parameter.gradient.shape().rank() == 0 ? Shape{} : Shape{1};
    const Shape& shape = parameter.values.is_present() ? parameter.values.shape() : scalar;
    require_dense(name, checker.output(name, parameter.gradient, {shape, DType::f32}));
    require_summable(name, elements / std::max<std::int64_t>(entries_[i].broadcast.count, 1));
    require(built_ == nullptr || (signature_.trainable >> i & 1U) != 0, name_of(i).value,
            ": it has no gradient, but a tensor was given for one");
    entries_[i].gradient = static_cast<float*>(parameter.gradient.data());
    wants_gradients_ = true;
  }
}

}  // namespace lull::detail
