#pragma once

#include "activations/activation.h"
#include "ops/operands.h"

namespace lull::generators {

/// All that depends only on the channel, as stages that a schedule can compute once and reuse.
/// They are indexed by the row or the column, whichever carries the channel.
class Channels {
 public:
  Channels(Operands& operands, Activation activation, Form form, Var index);

  /// The activation of x at `index`. Terms made of parameters alone, such as 1/β, become stages.
  Activated activate(const Expr& x, const Expr& index);

  /// A linear operation's stored result from its one or two products: adds the biases, saves the
  /// pre-activations, activates and gates.
  Expr finish_product(std::vector<Expr> products, DType dtype, const Expr& column, const Expr& row);

  std::vector<Func> stages;

 private:
  Func add_stage(const Expr& value);

  Operands& operands_;
  Activation activation_;
  Var index_;
  std::vector<Expr> parameters_;
};

}  // namespace lull::generators
