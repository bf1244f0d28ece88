// The calling convention. A kernel takes one pointer, to a struct of its own that starts with a
// Caller. These are the parts that such structs are made of.
#pragma once

#include <array>
#include <cstdint>

#include "abi/fields.h"
#include "lull/activations.h"

namespace lull::detail {

class Worker;

/// Halide hands this to the runtime's hooks, which find the calling context through it.
struct Caller {
  Worker* worker = nullptr;
  std::int32_t threads = 1;  // that the kernel's parallel loop may use

  LULL_FIELDS(threads)
};

/// Returns 0, or an error code.
using KernelFunction = int (*)(Caller*);

struct AnyBuffer {
  const void* data = nullptr;
};

/// Memory as a kernel sees it, innermost axis first. That axis is dense. The default is an operand
/// that was left out, which kernels tell by its first extent of 0.
template <int rank>
struct Buffer : AnyBuffer {
  /// An axis after the first.
  struct Axis {
    std::int64_t extent, stride;
  };

  Buffer() = default;

  /// Each extent has to fit 32 bits, as Halide's do. With a null `start` it is left out.
  Buffer(const void* start, std::int64_t width, std::array<Axis, rank - 1> outer = {})
      : AnyBuffer{start} {
    extents[0] = start == nullptr ? 0 : static_cast<std::int32_t>(width);
    for (int i = 1; i < rank; ++i) {
      extents[i] = static_cast<std::int32_t>(outer[i - 1].extent);
      strides[i - 1] = outer[i - 1].stride;
    }
  }

  std::array<std::int32_t, rank> extents{};
  std::array<std::int64_t, rank - 1> strides{};  // in elements, from the second axis on
};

constexpr int kMaxParameters = ActivationView::kMaxParameters;

/// One parameter of an activation.
struct ParameterArguments {
  Buffer<1> values{};  // one for each channel, a single one, or none for a constant
  float constant = 0;
  std::uint64_t key = 0;  // of the random numbers, for a parameter that is drawn

  LULL_FIELDS(values, constant, key)
};

/// Where each element comes in its whole tensor's logical order, which random draws depend on:
/// at first_position + column·column_step + row·row_step + image·image_step.
struct Positions {
  std::int64_t first_position = 0, column_step = 0, row_step = 0, image_step = 0;

  LULL_FIELDS(first_position, column_step, row_step, image_step)
};

struct ActivationArguments {
  std::array<ParameterArguments, kMaxParameters> parameters{};
  Positions positions{};

  LULL_FIELDS(parameters, positions)
};

/// The widest load of a GPU thread.
constexpr int kWideBytes = 16;

constexpr int wide_lanes(DType dtype) { return kWideBytes / static_cast<int>(size_of(dtype)); }

}  // namespace lull::detail
