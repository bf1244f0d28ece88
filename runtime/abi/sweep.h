// What all sweeps have in common. A sweep is one pass over tensors of [image][row][column].
#pragma once

#include "abi/arguments.h"
#include "abi/names.h"

namespace lull::detail {

/// The axis that a sweep keeps apart: each of its entries has a channel and sums of its own.
enum class Form : std::uint8_t {
  rows,     // channels first, or scalar parameters
  columns,  // channels last
};
constexpr auto names_of(Form /*tag*/) {
  return std::to_array<std::string_view>({"rows", "columns"});
}

enum class SweepClass : std::uint8_t {
  general,
  streaming,  // on a CPU, from kStreamingElements up: too large for the cache
  aligned,    // on a GPU, where every row is a whole number of aligned kWideBytes
};
constexpr auto names_of(SweepClass /*tag*/) {
  return std::to_array<std::string_view>({"general", "streaming", "aligned"});
}

constexpr std::int64_t kStreamingElements = 1 << 22;

/// How a sweep groups the terms of a sum. Each f32 partial sum takes `terms` of them. A row is
/// dealt out to `lanes` sums at a time, which are then added in pairs. The rest is added in f64.
struct Summation {
  int lanes;
  int terms;

  /// How many rows or columns go into one partial sum. Those are a block.
  [[nodiscard]] constexpr int span(Form form) const {
    return form == Form::rows ? lanes * terms : terms;
  }
};

/// It decides the rounding, so it is no knob.
constexpr Summation kCpuSummation{.lanes = 32, .terms = 32};

/// On a GPU `terms` is an argument and this is its limit, since fewer may fill the GPU better.
constexpr Summation gpu_summation(DType dtype) {
  return {.lanes = 8 * wide_lanes(dtype), .terms = 32};
}

}  // namespace lull::detail
