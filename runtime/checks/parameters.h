#pragma once

#include "checks/checker.h"
#include "core/parameters.h"

namespace lull::detail {

/// Checks an activation's parameters against the call, and against what the library has built.
class CheckedParameters : public Parameters {
 public:
  /// `shape` is that of the activation's input. `per_element` allows more than one value a channel.
  CheckedParameters(Checker& checker, const ActivationView& act, const Shape& shape,
                    Broadcast channels, bool per_element = false);

  /// Call after all inputs are checked, and only for a backward pass.
  void check_gradients(Checker& checker, std::int64_t elements);

 private:
  void check_signature(unsigned drawn);
  [[nodiscard]] ParameterName name_of(std::size_t index) const {
    return built_ != nullptr ? built_->names[index] : ParameterName{};
  }

  const BuiltActivation* built_;  // if null, the call will fail for lack of a kernel
};

}  // namespace lull::detail
