#pragma once

#include "activations/activation.h"
#include "sweep/element.h"

namespace lull::generators {

/// All that depends only on the channel, as stages that a schedule can compute once and reuse.
/// They are indexed by the row or the column, whichever carries the channel.
class Channels {
 public:
  Channels(Operands& operands, Var index) : operands_(operands), index_(std::move(index)) {}

  /// Gives the kernel its activation. With `rows_per_channel`, the index runs through the channels
  /// again and again.
  void use(const Activation& activation, const detail::ActivationArguments& arguments,
           const Expr& rows_per_channel = {});

  /// Sets the case apart that the activation has one parameter, which is the constant 1. SiLU is
  /// the commonest Swish, and multiplying by its β would take a seventh of the time.
  void add_unit_case();

  /// The activation of x, which is in the channel at `index`. Terms made of parameters alone, such
  /// as 1/β, become stages.
  Activated activate(const Expr& x, const Expr& index, const Element& element);

  /// Adds a stage for `value`, which depends on the index and on `others`.
  Func stage(const Expr& value, std::vector<Var> others = {});

  /// A stage for an optional vector with a value for each channel.
  Func stage(const Buffer<1>& field, float otherwise) {
    return stage(operands_.buffer(field).load_or({index_}, otherwise));
  }

  std::vector<Func> stages;
  bool cycles = false;
  Expr is_unit;  // defined if there is a unit case, for the schedule to specialize on

 private:
  [[nodiscard]] Expr position_of(const Element& element) const;

  Operands& operands_;
  Var index_;
  const Activation* activation_ = nullptr;
  const detail::ActivationArguments* arguments_ = nullptr;
  std::vector<Expr> parameters_;
};

}  // namespace lull::generators
