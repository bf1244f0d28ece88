// The small steps between a norm's sweeps. They finish partial sums in f64.
#pragma once

#include "abi/norm.h"
#include "pipeline/cpu.h"
#include "pipeline/gpu.h"

namespace lull::generators {

/// From partial sums at (member, block, set) to values at (group, set). Only where there are images
/// may a group have more than one member. The step is `statistics` or `corrections`.
struct Statistics {
  Statistics(Operands& operands, const detail::NormStepKey& key);

  Var member{"member"}, group{"group"}, set{"set"};
  RDom blocks, members;
  std::vector<Func> over_blocks;   // (member, set)
  std::vector<Func> over_members;  // (group, set)
  Expr is_one_to_one;              // whether each group is one member
  Output output;

 private:
  /// Sums of x − pivot and of its square, over `count` values of x.
  struct Moments {
    Expr count, pivot, first, second;
  };
  static std::vector<Expr> moved_to(const Expr& pivot, const Moments& moments);

  void group_by(const detail::Grouping& grouping);
  Expr partial(const Buffer<3>& sums, const Expr& at, const Expr& block);
  Func add_up(std::vector<Func>& stages, const Var& index, const std::vector<Expr>& terms);
  Moments group_moments(const detail::StatisticsArguments& args);
  void finish_norm(const detail::StatisticsArguments& args);
  void finish_softmax(const detail::StatisticsArguments& args);
  void finish_corrections(const detail::CorrectionsArguments& args);

  Operands& operands_;
  Op op_;
  Expr group_size_, first_member_, each_member_;
};

/// Copies a value at (group, set) to (member of the group, group, set).
struct Spread {
  explicit Spread(Operands& operands);

  Var member{"member"}, group{"group"}, set{"set"};
  Output output;
};

namespace cpu {
void schedule(Statistics& op, const Registers& registers);
void schedule(Spread& op, const Registers& registers);
}  // namespace cpu

namespace gpu {
void schedule(Statistics& op);
void schedule(Spread& op);
}  // namespace gpu

}  // namespace lull::generators
