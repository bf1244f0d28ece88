// A norm as the row of kernels in abi/norm.h. Making one finds the kernels and writes nothing. The
// call has to outlive it.
#pragma once

#include <optional>

#include "sweeps/fold.h"
#include "sweeps/norm_chunk.h"

namespace lull::detail {

/// What a back end chooses before any kernel is found.
struct NormChoice {
  SweepClass shape_class;
  Summation summation;
  FoldPlan fold;
};

class NormStages {
 public:
  /// Those of the kernel with the activation, which stand for the whole call.
  [[nodiscard]] const PlanKnobs& knobs() const { return activation_.kernel->knobs; }

 protected:
  NormStages(ContextState& context, const NormInputs& call, const NormChoice& choice)
      : context_(context), call_(call), choice_(choice) {
    if (call.view.group_size > 1) spread_ = find(NormStep::spread);
  }

  [[nodiscard]] const Kernel* find(NormStep step) const {
    return &context_.find(call_.kernels, NormStepKey{call_.view.op, step});
  }
  [[nodiscard]] SweepKernel find(NormSweep sweep, Form form) const {
    const NormSweepKey key{call_.view.op, sweep, call_.x.dtype, form, choice_.shape_class};
    return {&context_.find(call_.kernels, key), form, choice_.summation};
  }
  void find_activation(Pass pass) {
    const NormActivationKey key{call_.view.op,
                                pass,
                                call_.parameters->activation(),
                                call_.x.dtype,
                                call_.view.channel_form(),
                                choice_.shape_class};
    activation_ = {&context_.find(call_.kernels, key), key.form, choice_.summation};
  }

  /// Calls stages(chunk) for each chunk, on the plan's threads.
  template <class Stages>
  void for_each_chunk(const NormPlan& plan, const Stages& stages) const {
    context_.share(plan.chunks.count(), plan.threads, [&](Worker& worker, Claims& claims) {
      for (std::int64_t job = 0; claims.next(job);) {
        NormChunk chunk(context_, worker, call_, plan, plan.chunks.at(call_.view, job), spread_);
        stages(chunk);
      }
    });
  }

  ContextState& context_;
  SweepKernel activation_;

 private:
  const NormInputs& call_;
  NormChoice choice_;
  const Kernel* spread_ = nullptr;
};

class ForwardStages : public NormStages {
 public:
  ForwardStages(ContextState& context, const NormForwardCall& call, const NormChoice& choice);

  void run(const NormPlan& plan) const;

 private:
  struct Statistics {
    Cells center, scale, offset;
  };

  [[nodiscard]] Statistics measure(NormChunk& chunk, const Elements& exponentials) const;
  void run(NormChunk& chunk) const;

  const NormForwardCall& call_;
  SweepKernel moments_;
  const Kernel* statistics_;
};

class BackwardStages : public NormStages {
 public:
  BackwardStages(ContextState& context, const NormBackwardCall& call, const NormChoice& choice);

  void run(const NormPlan& plan);

 private:
  /// Two terms of dx, or their partial sums.
  struct Corrections {
    Cells constant, linear;
  };

  void run(NormChunk& chunk) const;
  [[nodiscard]] Corrections correct(NormChunk& chunk, const Elements& direct, const Cells& center,
                                    const Cells& scale) const;
  void fold(const Cells& sums, std::int64_t count, float* totals) const;

  const NormBackwardCall& call_;
  SweepKernel projections_, input_gradient_;
  const Kernel* corrections_ = nullptr;  // null if no part of dx passes through the statistics
  std::optional<Fold> fold_;

  // By channel, over all chunks.
  Corrections channel_sums_;
  std::array<Cells, kMaxParameters> parameter_sums_;
};

}  // namespace lull::detail
