// The words that kernels are named by. Each family's key spells itself as six of them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "lull/activations.h"

namespace lull::detail {

// Each names_of lists its enumeration's words in order. Users store those words, in workloads and
// in tuned schedules. Nothing depends on the numbers behind them.

/// The public operations.
enum class Op : std::uint8_t {
  activate,
  gate,
  linear,
  gated_linear,
  layer_norm,
  rms_norm,
  group_norm,
  batch_norm,
  softmax
};
constexpr auto names_of(Op /*tag*/) {
  return std::to_array<std::string_view>({"activate", "gate", "linear", "gated_linear",
                                          "layer_norm", "rms_norm", "group_norm", "batch_norm",
                                          "softmax"});
}

/// Groups of kernels that several operations share.
enum class Helper : std::uint8_t { product, pack, sum };
constexpr auto names_of(Helper /*tag*/) {
  return std::to_array<std::string_view>({"product", "pack", "sum"});
}

/// What a kernel computes of its activation.
enum class Pass : std::uint8_t {
  forward,
  backward,             // without the gradients of the activation's parameters
  backward_parameters,  // with them
};
constexpr auto names_of(Pass /*tag*/) {
  return std::to_array<std::string_view>({"forward", "backward", "backward_parameters"});
}

constexpr auto names_of(DType /*tag*/) {
  return std::to_array<std::string_view>({"f32", "bf16", "f16"});
}

constexpr bool is_elementwise(Op op) { return op == Op::activate || op == Op::gate; }
constexpr bool is_linear(Op op) { return op == Op::linear || op == Op::gated_linear; }
/// Softmax counts as one: it too scales x by statistics of x.
constexpr bool is_norm(Op op) { return !is_elementwise(op) && !is_linear(op); }

/// A gated operation has two of most operands: the gate's, and then the other factor's.
constexpr int kMaxSides = 2;
constexpr int sides_of(Op op) { return op == Op::gate || op == Op::gated_linear ? 2 : 1; }

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

/// Every value of an enumeration that has names.
template <class Enum>
constexpr auto values_of() {
  std::array<Enum, names_of(Enum{}).size()> values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}

/// A text with its hash, so that finding a kernel compares no strings.
struct Word : ActivationView::Name {
  constexpr Word(const Name& name) : Name(name) {}
  constexpr Word(std::string_view word) : Name(word) {}
  template <class Enum>
    requires std::is_enum_v<Enum>
  constexpr Word(Enum value) : Name(kNames<Enum>[static_cast<std::size_t>(value)]) {}

  constexpr bool operator==(const Word& other) const { return hash == other.hash; }

 private:
  template <class Enum>
  static constexpr auto kNames = []<std::size_t... i>(std::index_sequence<i...>) {
    return std::array{Name(names_of(Enum{})[i])...};
  }(std::make_index_sequence<names_of(Enum{}).size()>{});
};

/// The shape class that is right for any shape of its kernel, if not the fastest.
constexpr Word kGeneral{std::string_view("general")};

/// Such as gate.forward.swish.f32.rows.general.
struct KernelName {
  Word owner;  // an Op or a Helper
  Word pass;
  Word activation;
  Word type;
  Word form;
  Word shape_class;

  /// The result refers into `text`. Nothing if that has not six words.
  static constexpr std::optional<KernelName> parse(std::string_view text) {
    if (std::ranges::count(text, '.') != 5) return std::nullopt;
    const auto next = [&] {
      const std::string_view word = text.substr(0, text.find('.'));
      text.remove_prefix(std::min(word.size() + 1, text.size()));
      return Word(word);
    };
    return KernelName{next(), next(), next(), next(), next(), next()};
  }

  [[nodiscard]] constexpr std::array<const Word*, 6> words() const {
    return {&owner, &pass, &activation, &type, &form, &shape_class};
  }

  /// The catalog makes sure that no two kernels share one.
  [[nodiscard]] constexpr std::uint64_t id() const {
    constexpr std::uint64_t kPrime = 0x100000001b3;
    const auto mix = [](std::uint64_t id, const Word& word) { return id * kPrime + word.hash; };
    return mix(mix(mix(mix(mix(owner.hash, pass), activation), type), form), shape_class);
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const Word* word : words()) all.append(all.empty() ? "" : ".").append(word->whole());
    return all;
  }

  /// The kernel that stands in where a library lacks this one. A deep product adds in f64, which
  /// no other does, so it has only itself.
  [[nodiscard]] constexpr KernelName fallback() const {
    KernelName general = *this;
    if (shape_class.text != "deep") general.shape_class = kGeneral;
    return general;
  }
};

}  // namespace lull::detail
