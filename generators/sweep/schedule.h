// The schedules that all sweeps share.
#pragma once

#include "pipeline/cpu.h"
#include "pipeline/gpu.h"
#include "sweep/sweep.h"

namespace lull::generators {

/// What a sweep's knobs depend on.
struct SweepTraits {
  Form form;
  SweepClass shape_class;
  bool is_forward;  // with an activation
  bool has_sums;

  [[nodiscard]] bool sums_rows() const { return has_sums && form == Form::rows; }
};

namespace cpu {
Space sweep_space(const SweepTraits& sweep, const Registers& registers);
inline SweepOptions sweep_options() {
  return {detail::kCpuSummation.lanes, detail::kCpuSummation.terms};
}
void schedule(Sweep& op, const Knobs& knobs, const Registers& registers);
}  // namespace cpu

namespace gpu {
Space sweep_space(const SweepTraits& sweep, bool has_shuffles);
SweepOptions sweep_options(DType dtype, const Knobs& knobs);
void schedule(Sweep& op, SweepClass shape_class, const Knobs& knobs);
}  // namespace gpu

}  // namespace lull::generators
