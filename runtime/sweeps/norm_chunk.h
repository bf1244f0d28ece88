// Runs a norm's kernels on one chunk, with small tables of sums and statistics between them.
#pragma once

#include "core/context_state.h"
#include "sweeps/norm_operands.h"
#include "sweeps/norm_plan.h"

namespace lull::detail {

/// Floats by [image][block][member], from the origin of `chunk` on. Without data it is left out.
struct Cells {
  float* data = nullptr;
  Chunk chunk{};
  std::int64_t blocks = 1;

  [[nodiscard]] float* at(std::int64_t member, std::int64_t block, std::int64_t image) const {
    if (data == nullptr) return nullptr;
    return data + ((image - chunk.image) * blocks + block) * chunk.members + member - chunk.member;
  }
};

/// A tensor like x, or scratch for just one chunk's part of it.
struct Elements {
  Elements(const Matrix& values = {}, bool is_own = false) : matrix(values), is_local(is_own) {}

  Matrix matrix;
  bool is_local;
};

/// A sweep, with the grouping of its sums.
struct SweepKernel {
  const Kernel* kernel = nullptr;
  Form form{};
  Summation summation{};

  [[nodiscard]] int span() const { return summation.span(form); }
};

class NormChunk {
 public:
  /// Turns operands into the buffers for one run of a sweep.
  class Run {
   public:
    [[nodiscard]] Buffer<3> elements(const Elements& elements) const;
    [[nodiscard]] Buffer<2> members(const Cells& per_member) const;
    [[nodiscard]] Buffer<3> sums(const Cells& partial) const;
    [[nodiscard]] Normalization normalization(const Cells& center, const Cells& scale) const {
      return {elements(chunk.call_.x), members(center), members(scale)};
    }
    void describe(NormEpilogue& epilogue) const;

    NormChunk& chunk;
    const SweepKernel& sweep;
    const Box& box;

   private:
    [[nodiscard]] Range along(Form form) const;
  };

  NormChunk(ContextState& context, Worker& worker, const NormInputs& call, const NormPlan& plan,
            const Chunk& chunk, const Kernel* spread);

  /// Room for a partial sum of each block that `sweep` makes.
  Cells take_sums(const SweepKernel& sweep);

  /// Room for an f32 for each of the chunk's elements.
  Elements take_elements();

  /// The same for softmax's exponentials, if they would stay in the cache.
  Elements take_exponentials();

  /// A value for each group, in the caller's memory or, if that is null, in scratch.
  Cells statistics(float* saved = nullptr);

  /// The same values for each member.
  Cells spread(const Cells& per_group);

  /// Runs a sweep over the chunk. `arguments_for` makes its arguments from a Run.
  template <class ArgumentsFor>
  void sweep(const SweepKernel& sweep, const ArgumentsFor& arguments_for) {
    view_.for_each_box(chunk_, context_.machine.max_extent, [&](const Box& box) {
      run(*sweep.kernel, arguments_for(Run{*this, sweep, box}), box.images * box.rows * box.width);
    });
  }

  // For the kernels that finish partial sums. `source` made those; without it, each is one term.
  [[nodiscard]] Grouping grouping(const SweepKernel* source) const;
  [[nodiscard]] Buffer<3> partials(const Cells& sums, const SweepKernel* source) const;
  [[nodiscard]] Buffer<2> groups(const Cells& per_group) const;
  Buffer<1> channels(const float* values) {
    return channels(values, {chunk_.member, chunk_.members});
  }

  template <class Arguments>
  void finish(const Kernel& kernel, Arguments& arguments) {
    constexpr std::int64_t kCostOfASum = 4;  // in elements of a sweep
    run(kernel, arguments,
        kCostOfASum * arguments.grouping.block_count * chunk_.members * groups_.images);
  }

 private:
  template <class Arguments>
  void run(const Kernel& kernel, Arguments&& arguments, std::int64_t elements) {
    context_.run(worker_, kernel, arguments,
                 context_.machine.threads_for(static_cast<double>(elements), kNormGrain));
  }

  Buffer<1> channels(const float* values, const Range& range);
  [[nodiscard]] std::int64_t block_count(const SweepKernel* source) const;

  ContextState& context_;
  Worker& worker_;
  const NormInputs& call_;
  const NormView& view_;
  const NormPlan& plan_;
  const Kernel* spread_;
  Chunk chunk_;
  Chunk groups_;  // the same in statistics: its images are sets, and its members groups
  Scratch::Frame scratch_;
};

}  // namespace lull::detail
