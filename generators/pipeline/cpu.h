// What all CPU schedules use.
#pragma once

#include "abi/weight_format.h"
#include "catalog/knobs.h"
#include "pipeline/output.h"

namespace lull::generators::cpu {

/// Tails are masked, never recomputed: the output may be the input, and also_store must stay in
/// range.
constexpr auto kMasked = Halide::TailStrategy::GuardWithIf;

/// All that the schedules know of a CPU.
struct Registers {
  explicit Registers(const Halide::Target& target)
      : lanes(std::clamp(
            target.vector_bits > 0 ? target.vector_bits / 32 : target.natural_vector_size<float>(),
            4, detail::kPanelWidth)),
        count(target.arch == Halide::Target::X86 && lanes < 16 ? 16 : 32) {}

  int lanes;  // of f32
  int count;
};

}  // namespace lull::generators::cpu
