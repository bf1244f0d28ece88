// The calling convention of every generated kernel: one pointer to an Arguments.
#pragma once

#include <array>
#include <cstdint>

#include "lull/activations.h"

namespace lull::detail {

constexpr int kMaxParameters = ActivationView::kMaxParameters;
static_assert(kMaxParameters <= 8, "a Signature has one byte of bits for the parameters");
constexpr int kMaxSides = 2;  // a gated operation has two of most operands
constexpr int kMaxSums = kMaxParameters + kMaxSides;

/// The buffers that a kernel may use. `Slot::x + 1` is the second of a group.
enum class Slot : std::uint8_t {
  x = 0,
  y = x + kMaxSides,  // the result: dx in a backward pass
  saved = y + kMaxSides,
  weight = saved + kMaxSides,
  bias = weight + kMaxSides,
  dy = bias + kMaxSides,
  parameter = dy + 1,
  sums = parameter + kMaxParameters,
  center = sums + kMaxSums,  // a norm's mean, or softmax's maximum
  scale,                     // rstd, or the inverse of softmax's sum
  offset,                    // what rounding the mean left over, scaled
  correction,                // two: the constant and the linear term
  running = correction + 2,  // two: the mean and the variance
  count = running + 2,
};

enum class Integer : std::uint8_t {
  threads,
  rows,  // the sizes of a product
  depth,
  outputs,
  accumulates,  // 1 if the product is added to what its output holds
  rows_per_channel,
  block,
  length,      // of a line that a norm has summed in blocks
  terms,       // in all of a member's blocks
  group_size,  // members to a statistic
  group_step,  // from the first member of one to that of the next
  member_step,
  lead,  // rows from an element to the one that is worth prefetching
  count,
};

enum class Real : std::uint8_t { eps, momentum, count };

constexpr Slot operator+(Slot slot, int offset) { return Slot(static_cast<int>(slot) + offset); }

/// Starts with the fields of halide_buffer_t, so that the library needs no Halide header.
struct Buffer {
  static constexpr int kMaxRank = 4;
  struct Dimension {
    std::int32_t min, extent, stride;
    std::uint32_t flags;
  };

  void* device;
  const void* device_interface;
  void* host;
  std::uint64_t flags;
  std::uint32_t type;
  std::int32_t rank;
  Dimension* dimensions;
  void* padding;

  std::array<Dimension, kMaxRank> dimension_storage;
  std::array<std::int64_t, kMaxRank> strides;  // read in place of Halide's 32-bit ones
};

class Worker;

/// Left uninitialised on purpose: a call fills in only what its kernel reads.
struct Arguments {
  Worker* worker;
  std::array<std::int32_t, static_cast<int>(Integer::count)> integers;
  std::array<float, kMaxParameters> constants;  // for parameters whose buffer is empty
  std::array<float, static_cast<int>(Real::count)> reals;

  // For parameters that are drawn. An element's index is positions · (1, column, row, image).
  std::array<std::uint64_t, kMaxParameters> keys;
  std::array<std::int64_t, 4> positions;

  std::array<Buffer, static_cast<int>(Slot::count)> buffers;

  Buffer& operator[](Slot slot) { return buffers[static_cast<int>(slot)]; }
  std::int32_t& operator[](Integer which) { return integers[static_cast<int>(which)]; }
  float& operator[](Real which) { return reals[static_cast<int>(which)]; }
};

/// Returns 0, or an error code.
using KernelFunction = int (*)(Arguments*);

}  // namespace lull::detail
