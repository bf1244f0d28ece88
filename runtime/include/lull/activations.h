#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "lull/tensor.h"

namespace lull {

/// For Hesitation's phase: random sleep. Each element gets a uniform phase that depends only on the
/// seed and the element's index, so give backward the seed that forward had, and each step a new
/// one.
struct Random {
  std::uint64_t seed;
};

/// A parameter of an activation: a number, or an f32 tensor. A 1-D tensor holds one value per
/// channel. `activate` and `gate` also take the input's shape, its trailing dimensions, or such a
/// shape with ones around it, like [1, C, 1].
struct Parameter {
  Parameter() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Parameter(Number number) : constant(static_cast<float>(number)) {}
  Parameter(const Tensor& tensor) : values(tensor) {}
  Parameter(Random source) : random(source) {}

  float constant = 0;
  Tensor values;
  Tensor gradient;  // of the same shape, written by backward passes if present
  std::optional<Random> random;
};

/// `value`, with a place for backward passes to write its gradient.
inline Parameter trainable(Parameter value, const Tensor& gradient) {
  value.gradient = gradient;
  return value;
}

/// What an operation takes: the name of an activation in the catalog, and its parameters in order.
/// Like a string_view it refers to its source, so pass Swish and the others straight to the call.
struct ActivationView {
  static constexpr int kMaxParameters = 6;

  /// Such as "swish", or for a chain "hesitation_then_swish".
  struct Name {
    static constexpr std::string_view kThen = "_then_";

    std::string_view text;
    std::string_view next{};           // the second half, if `then` made this name
    std::uint32_t hash = 2166136261U;  // FNV-1a, so that dispatch compares no strings

    constexpr Name(std::string_view name) : text(name) { absorb(name); }
    constexpr Name(const char* name) : Name(std::string_view(name)) {}

    [[nodiscard]] constexpr Name then(const Name& second) const {
      Name both = *this;
      both.absorb(kThen);
      both.absorb(both.next = second.text);
      return both;
    }

    [[nodiscard]] std::string whole() const {
      return std::string(text).append(next.empty() ? "" : kThen).append(next);
    }

   private:
    constexpr void absorb(std::string_view letters) {
      for (const char letter : letters)
        hash = (hash ^ static_cast<std::uint8_t>(letter)) * 16777619U;
    }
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
  static constexpr ActivationView::Name kRandomName{"random_sleep"};
  operator ActivationView() const {
    if (phase.random) return {kRandomName, {&alpha, &beta, &phase}};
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

/// second(first(x)), in one kernel. Both are plain activations, not chains.
template <class First, class Second>
struct Chain {
  static_assert((sizeof(First) + sizeof(Second)) / sizeof(Parameter) <=
                    ActivationView::kMaxParameters,
                "a chain may have at most ActivationView::kMaxParameters parameters");

  Chain(First inner, Second outer)
    requires requires { First::kName, Second::kName; }
      : first(std::move(inner)), second(std::move(outer)) {}

  First first;
  Second second;

  operator ActivationView() const {
    ActivationView both = first;
    const ActivationView rest = second;
    if (std::is_same_v<First, Identity>) return rest;
    if (std::is_same_v<Second, Identity>) return both;
    both.name = both.name.then(rest.name);
    std::size_t count = 0;
    while (count < both.parameters.size() && both.parameters[count] != nullptr) ++count;
    for (const Parameter* parameter : rest.parameters) {
      if (parameter == nullptr) break;
      // The assertion cannot count parameters that a struct only points to.
      if (count == both.parameters.size()) return {"a_chain_with_too_many_parameters"};
      both.parameters[count++] = parameter;
    }
    return both;
  }
};

}  // namespace lull
