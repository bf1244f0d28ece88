#pragma once

#include <bit>

#include "checker.h"
#include "registry.h"

namespace lull::detail {

/// How a parameter lies over a tensor: element i takes value (i / inner) % count.
struct Spread {
  std::int64_t inner = 1;
  std::int64_t count = 1;

  bool operator==(const Spread&) const = default;
};

/// The elements in the dimensions from `axis` up to `end`.
std::int64_t product_from(const Shape& shape, int axis, int end = Shape::kMaxRank);

Spread channels_of(const Shape& shape, Layout layout);

/// The checked parameters of a call's activation.
class Parameters {
 public:
  struct Entry {
    Spread spread;
    const float* values;  // null for a constant
    float constant;
    float* gradient;  // null unless wanted
  };

  /// `shape` is that of the activation's input. `per_element` allows more than one value a channel.
  Parameters(Checker& checker, const ActivationView& act, const Shape& shape, Spread channels,
             bool per_element = false);

  /// Call after all inputs are checked, and only for a backward pass.
  void check_gradients(Checker& checker, std::int64_t elements);

  /// The kernel knows how many parameters its activation has.
  void check_against(const Kernel& kernel) const;

  /// Points the kernel at the values for the `count` channels from the one at element `first`.
  void describe(Arguments& arguments, std::int64_t first, std::int64_t count, Form form) const;

  /// The parameter that the kernel's sum of that number belongs to.
  [[nodiscard]] const Entry& of_sum(const Kernel& kernel, int sum) const;

  /// How many sums the kernel gives for these parameters.
  [[nodiscard]] int sum_count(const Kernel& kernel) const {
    return wants_gradients() ? std::popcount(kernel.signature.trainable) : 0;
  }

  /// Whether a GPU thread can load kWideBytes of those that change from one element to the next.
  [[nodiscard]] bool are_aligned() const {
    return std::ranges::all_of(entries(), [](const Entry& entry) {
      return entry.spread.count == 1 || entry.spread.inner > 1 || is_aligned(entry.values);
    });
  }

  [[nodiscard]] Pass or_with_gradients(Pass pass) const {
    return wants_gradients() ? Pass::backward_parameters : pass;
  }
  [[nodiscard]] std::span<const Entry> entries() const { return {entries_.data(), size_}; }
  [[nodiscard]] bool wants_gradients() const { return gradients_ != 0; }
  [[nodiscard]] bool draws() const { return drawn_ != 0; }
  [[nodiscard]] ActivationView::Name name() const { return act_.name; }

 private:
  const ActivationView& act_;
  std::array<Entry, kMaxParameters> entries_;
  std::size_t size_ = 0;
  unsigned gradients_ = 0, drawn_ = 0;  // a bit for each parameter
};

}  // namespace lull::detail
