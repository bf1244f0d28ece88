// The CPU schedules: for each algorithm, its space of knobs and how to apply a point of it.
#pragma once

#include "ops/product.h"
#include "ops/staging.h"
#include "ops/statistics.h"
#include "ops/sum.h"
#include "ops/sweep.h"
#include "schedules/knobs.h"

namespace lull::generators::cpu {

/// All that the schedules know of a CPU.
struct Machine {
  explicit Machine(const Halide::Target& target)
      : lanes(std::clamp(
            target.vector_bits > 0 ? target.vector_bits / 32 : target.natural_vector_size<float>(),
            4, detail::kPanelWidth)),
        registers(target.arch == Halide::Target::X86 && lanes < 16 ? 16 : 32) {}

  int lanes;
  int registers;
};

Space sweep_space(const KernelKey& key, const Machine& machine);
void schedule(Sweep& op, const Knobs& knobs, const Machine& machine);

Space product_space(const KernelKey& key, const Machine& machine);
detail::Route route_of(const KernelKey& key, const Knobs& knobs);
void schedule(Product& op, const Knobs& knobs, const Machine& machine);

Space pack_space(const KernelKey& key);
void schedule(Pack& op, const Knobs& knobs, const Machine& machine);
void schedule(Convert& op, const Knobs& knobs, const Machine& machine);
void schedule(Least& op, const Knobs& knobs, const Machine& machine);

void schedule(Statistics& op, const Knobs& knobs, const Machine& machine);
void schedule(Spread& op, const Knobs& knobs, const Machine& machine);
void schedule(Sum& op, const Knobs& knobs, const Machine& machine);

}  // namespace lull::generators::cpu
