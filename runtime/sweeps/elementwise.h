// Runs an elementwise kernel, which is two-dimensional, over tensors and parameters of any shape.
#pragma once

#include <optional>

#include "abi/elementwise.h"
#include "core/parameters.h"
#include "sweeps/fold.h"

namespace lull::detail {

/// Checked operands, all of one shape. The second of a pair belongs to a gated operation. A linear
/// operation means its epilogue alone, or the first stage of its backward pass.
struct ElementwiseCall {
  Op op;
  KernelTable kernels;  // the operation's
  const Parameters& parameters;
  std::array<Matrix, kMaxSides> x{};
  Matrix dy{};                        // makes it a backward pass
  std::array<Matrix, kMaxSides> y{};  // or dx

  // For a linear operation.
  std::array<float*, kMaxSides> dbias{};
  std::array<Matrix, kMaxSides> bias{}, saved{};

  /// Whether `holds` is true of each tensor. It has to be of one that is left out.
  template <class Predicate>
  [[nodiscard]] bool all_tensors(const Predicate& holds) const {
    const auto both = [&](const auto& pair) { return holds(pair[0]) && holds(pair[1]); };
    return both(x) && holds(dy) && both(y) && both(bias) && both(saved);
  }
};

/// The operands as [rows][segments][width], where a kernel's row is the longest run over which each
/// parameter is dense or does not change. The kernel runs once for each segment.
struct ElementwiseView {
  explicit ElementwiseView(const ElementwiseCall& call);

  Form form = Form::rows;
  std::int64_t rows = 0, segments = 1, width = 1;
  Broadcast channels;  // in the rows form, of all parameters that are not scalars
};

struct ElementwisePlan {
  ElementwiseView view;
  SweepClass shape_class;
  Summation summation;
  FoldPlan fold;
};

class ElementwiseSweep {
 public:
  /// Finds the kernels and writes nothing. The call has to outlive this.
  ElementwiseSweep(ContextState& context, const ElementwiseCall& call, const ElementwisePlan& plan);

  void run() const;

 private:
  /// Calls visit(segment, region) with regions that fit a kernel's extents.
  template <class Visit>
  void for_each_run(const Visit& visit) const;

  [[nodiscard]] Buffer<2> buffer(const Matrix& matrix, std::int64_t segment,
                                 const Region& region) const;
  template <class Arguments>
  void launch(Arguments& arguments, ActivationArguments& act, std::int64_t segment,
              const Region& region) const;
  void run_forward() const;
  void run_backward() const;
  void fold(const Matrix& sums, Broadcast broadcast, float* totals) const;

  ContextState& context_;
  const ElementwiseCall& call_;
  const ElementwisePlan plan_;
  const Kernel& kernel_;
  std::optional<Fold> fold_;
};

}  // namespace lull::detail
