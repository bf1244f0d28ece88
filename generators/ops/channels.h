#pragma once

#include "activations/activation.h"
#include "ops/operands.h"

namespace lull::generators {

/// All that depends only on the channel, as stages that a schedule can compute once and reuse.
/// They are indexed by the row or the column, whichever carries the channel.
class Channels {
 public:
  /// With `cycles`, the index runs through the channels again and again, some rows to each.
  Channels(Operands& operands, Activation activation, Var index, bool cycles = false);

  /// The activation of x, which is in the channel at `index`, and is the kernel's `element`.
  /// Terms made of parameters alone, such as 1/β, become stages.
  Activated activate(const Expr& x, const Expr& index, const std::vector<Expr>& element);

  /// A linear operation's result from its one or two products: adds the biases, saves the
  /// pre-activations, activates and gates.
  Expr finish_product(std::vector<Expr> products, DType dtype, const Expr& column, const Expr& row);

  /// Adds a stage for `value`, which depends on the index and on `others`.
  Func stage(const Expr& value, std::vector<Var> others = {});

  /// Whether the activation has one parameter, and the call gives it as the constant 1.
  [[nodiscard]] Expr is_unit() const;
  /// `value` for such a call.
  [[nodiscard]] Expr at_unit(const Expr& value) const;

  std::vector<Func> stages;
  const bool cycles;

 private:
  Operands& operands_;
  Activation activation_;
  Var index_;
  std::vector<Expr> parameters_;
};

}  // namespace lull::generators
