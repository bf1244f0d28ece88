// The small steps between a norm's sweeps. They finish partial sums in f64.
#pragma once

#include "ops/operands.h"

namespace lull::generators {

/// From partial sums at (member, block, set) to values at (group, set). Only where there are images
/// may a group have more than one member. The pass is `statistics` or `corrections`.
struct Statistics {
  explicit Statistics(const KernelKey& key);

  Operands operands;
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

  Expr partial(int which, const Expr& at, const Expr& block);
  Func add_up(std::vector<Func>& stages, const Var& index, const std::vector<Expr>& terms);
  Moments group_moments();
  void finish_norm();
  void finish_softmax();
  void finish_corrections();

  Op op_;
  Expr group_size_, first_member_, each_member_;
};

/// Copies a value at (group, set) to (member of the group, group, set).
struct Spread {
  Spread();

  Operands operands;
  Var member{"member"}, group{"group"}, set{"set"};
  Output output;
};

}  // namespace lull::generators
