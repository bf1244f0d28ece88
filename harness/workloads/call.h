// A call to the library, described without its data. Tests, tuner and benchmarks all start here.
#pragma once

#include <algorithm>
#include <optional>

#include <string>
#include <vector>

#include "abi/norm.h"
#include "abi/weight_format.h"
#include "workloads/damage.h"

namespace lull::harness {

using detail::KernelName;
using detail::Op;
using detail::RightLayout;

enum class Phase : std::uint8_t { forward, training, backward };  // training: forward that saves
enum class ParameterKind : std::uint8_t { constant, scalar, per_channel, trailing, mixed };

/// Two kinds of input that can slow arithmetic down.
enum class Inputs : std::uint8_t { usual, subnormal, very_negative };

enum class Memory : std::uint8_t {
  host,
  opencl,    // host memory too, for a GPU's kernels
  cuda,      // copied to the GPU and back
  untouched  // never filled, for finding out which kernels a call uses
};

constexpr auto names_of(Phase /*tag*/) {
  return std::to_array<std::string_view>({"forward", "training", "backward"});
}
constexpr auto names_of(ParameterKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"constant", "scalar", "per_channel", "trailing", "mixed"});
}
constexpr auto names_of(Inputs /*tag*/) {
  return std::to_array<std::string_view>({"usual", "subnormal", "very_negative"});
}
using detail::name_of;
using detail::names_of;

template <class Enum>
std::optional<Enum> parse(std::string_view name) {
  const auto names = names_of(Enum{});
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt
                              : std::optional(static_cast<Enum>(found - names.begin()));
}

struct Call {
  Op op = Op::activate;
  Phase phase = Phase::forward;
  std::string activation = "swish";
  DType dtype = DType::f32;
  std::vector<std::int64_t> shape{};  // for a product: rows, in, out
  Layout layout = Layout::channels_last;
  RightLayout weights = RightLayout::out_in;
  RightLayout packed_from = RightLayout::out_in;
  DType weight_dtype = DType::f32;  // where `dtype` is f32; otherwise weights have that type too
  ParameterKind parameters = ParameterKind::constant;
  bool parameter_gradients = false;
  bool bias = false;
  bool weight = true;       // whether a norm has one
  std::int64_t groups = 1;  // for group norm
  int dimensions = 1;       // how many layer norm and RMS norm span
  bool frozen = false;      // batch norm uses its running statistics in any phase, not only forward
  double mean = 0;          // added to a norm's input
  Inputs inputs = Inputs::usual;
  unsigned omitted = 0;  // a bit for each gradient to leave out, in the order of the API
  int row_padding = 0;   // extra elements between rows
  bool guard_pages = false;
  bool in_place = false;     // y is given as x too
  int damaged_operand = -1;  // in the order that they are made
  Damage damage{};
  Memory memory = Memory::host;
  std::uint64_t seed = 1;

  [[nodiscard]] bool is_product() const { return is_linear(op); }
  [[nodiscard]] DType type_of_weights() const { return dtype == DType::f32 ? weight_dtype : dtype; }
  [[nodiscard]] std::string shape_text() const;
  /// As "bf16", or "f32/bf16" where only the weights have 16 bits.
  [[nodiscard]] std::string type_text() const;
  /// As "linear forward swish f32".
  [[nodiscard]] std::string summary() const;
  [[nodiscard]] std::string describe() const;
  auto operator<=>(const Call&) const = default;
};

constexpr bool usually_has_bias(Op op) { return op == Op::linear || detail::subtracts_mean(op); }

/// Swish stands for SiLU, and random sleep for dropout. The other activations are used with a
/// learnt value for each channel.
bool usually_learns(std::string_view activation);

/// The same work as separate operations, in the order that they run.
std::vector<Call> unfused(const Call& call);

}  // namespace lull::harness
