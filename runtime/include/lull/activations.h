#pragma once

#include <array>
#include <span>
#include <string_view>

#include "lull/tensor.h"

namespace lull {

/// A parameter of an activation: a number, or an f32 tensor. A 1-D tensor holds one value per
/// channel. `activate` and `gate` also take the input's shape, its trailing dimensions, or such a
/// shape with ones around it, like [1, C, 1].
struct Parameter {
  Parameter() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Parameter(Number number) : constant(static_cast<float>(number)) {}
  Parameter(const Tensor& tensor) : values(tensor) {}

  float constant = 0;
  Tensor values;
  Tensor gradient;  // of the same shape, written by backward passes if present
};

/// `value`, with a place for backward passes to write its gradient.
inline Parameter trainable(Parameter value, const Tensor& gradient) {
  value.gradient = gradient;
  return value;
}

/// What an operation takes: the name of an activation in the catalog, and its parameters in order.
/// Like a string_view it refers to its source, so pass Swish and the others straight to the call.
struct ActivationView {
  static constexpr int kMaxParameters = 4;

  struct Name {
    std::string_view text;
    std::uint32_t hash = 2166136261U;  // FNV-1a, so that dispatch compares no strings

    constexpr Name(std::string_view name) : text(name) {
      for (const char letter : name) hash = (hash ^ static_cast<std::uint8_t>(letter)) * 16777619U;
    }
    constexpr Name(const char* name) : Name(std::string_view(name)) {}
  };

  Name name;
  std::array<const Parameter*, kMaxParameters> parameters{};
};

struct Identity {
  static constexpr ActivationView::Name kName{"identity"};
  operator ActivationView() const { return {kName}; }
};

struct Sigmoid {
  static constexpr ActivationView::Name kName{"sigmoid"};
  operator ActivationView() const { return {kName}; }
};

/// x·sigmoid(βx). The default is SiLU.
struct Swish {
  Parameter beta = 1;

  static constexpr ActivationView::Name kName{"swish"};
  operator ActivationView() const { return {kName, {&beta}}; }
};

/// x + α·(sin 2π(βx + φ) − sin 2πφ) / (2πβ). The phase φ is in turns and has no gradient.
struct Hesitation {
  Parameter alpha = 1;
  Parameter beta = 1;
  Parameter phase = 0;

  static constexpr ActivationView::Name kName{"hesitation"};
  static constexpr ActivationView::Name kPhasedName{"phased_hesitation"};
  operator ActivationView() const {
    if (phase.constant == 0 && !phase.values.is_present() && !phase.gradient.is_present()) {
      return {kName, {&alpha, &beta}};
    }
    return {kPhasedName, {&alpha, &beta, &phase}};
  }
};

/// x + sin²(ax) / b
struct Snake {
  Parameter a = 1;
  Parameter b = 1;

  static constexpr ActivationView::Name kName{"snake"};
  operator ActivationView() const { return {kName, {&a, &b}}; }
};

}  // namespace lull
