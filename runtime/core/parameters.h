#pragma once

#include <bit>

#include "abi/registry.h"
#include "abi/sweep.h"
#include "core/matrix.h"

namespace lull::detail {

/// How a parameter lies over a tensor: element i takes value (i / inner) % count.
struct Broadcast {
  std::int64_t inner = 1;
  std::int64_t count = 1;

  bool operator==(const Broadcast&) const = default;
};

/// That of one value for each channel.
inline Broadcast channels_of(const Shape& shape, Layout layout) {
  const int rank = shape.rank();
  const int axis = layout == Layout::channels_first && rank > 1 ? 1 : rank - 1;
  return {product_from(shape, axis + 1), rank == 0 ? 1 : shape[axis]};
}

/// The checked parameters of a call's activation.
class Parameters {
 public:
  struct Entry {
    Broadcast broadcast;
    const float* values;  // null for a constant
    float constant;
    std::uint64_t key;  // for one that is drawn
    float* gradient;    // null unless wanted
  };

  [[nodiscard]] const ActivationView::Name& activation() const { return act_.name; }
  [[nodiscard]] std::span<const Entry> entries() const { return {entries_.data(), size_}; }
  [[nodiscard]] bool wants_gradients() const { return wants_gradients_; }
  [[nodiscard]] bool draws() const { return signature_.drawn != 0; }
  [[nodiscard]] Pass backward_pass() const {
    return wants_gradients_ ? Pass::backward_parameters : Pass::backward;
  }

  /// How many sums a backward kernel gives: one for each trainable parameter, wanted or not.
  [[nodiscard]] int sum_count() const {
    return wants_gradients_ ? std::popcount(signature_.trainable) : 0;
  }

  /// The parameter that the sum of that number belongs to.
  [[nodiscard]] const Entry& of_sum(int sum) const {
    unsigned trainable = signature_.trainable;
    for (; sum > 0; --sum) trainable &= trainable - 1;
    return entries_[std::countr_zero(trainable)];
  }

  /// Fills in what a kernel takes. `by_channel` gives the Buffer<1> of an Entry with several
  /// values.
  template <class ByChannel>
  void describe(ActivationArguments& act, const Positions& positions,
                const ByChannel& by_channel) const {
    act.positions = positions;
    for (std::size_t i = 0; i < size_; ++i) {
      const Entry& entry = entries_[i];
      act.parameters[i] = {
          entry.broadcast.count == 1 ? Buffer<1>(entry.values, 1) : by_channel(entry),
          entry.constant, entry.key};
    }
  }

  /// The same for `count` channels, from the one that the element at `first` lies in.
  void describe(ActivationArguments& act, const Positions& positions, Form form, std::int64_t first,
                std::int64_t count) const {
    describe(act, positions, [&](const Entry& entry) {
      const auto [inner, values] = entry.broadcast;
      const bool varies = form == Form::rows || inner == 1;
      return Buffer<1>(entry.values + first / inner % values, varies ? count : 1);
    });
  }

 protected:
  explicit Parameters(const ActivationView& act) : act_(act) {}

  // api/check_parameters.h fills these in.
  const ActivationView& act_;
  std::array<Entry, kMaxParameters> entries_;
  std::size_t size_ = 0;
  Signature signature_;
  bool wants_gradients_ = false;
};

}  // namespace lull::detail
