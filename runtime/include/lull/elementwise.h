// Activations alone. All tensors of a call have one shape and one type.
#pragma once

#include "lull/activations.h"
#include "lull/context.h"

namespace lull {

struct ActivateInputs {
  Tensor x;
  Layout layout = Layout::channels_last;
};

struct ActivateBackwardInputs {
  Tensor x, dy;
  Layout layout = Layout::channels_last;
};

struct GateInputs {
  Tensor a, b;
  Layout layout = Layout::channels_last;
};

struct GateBackwardInputs {
  Tensor a, b, dy;
  Layout layout = Layout::channels_last;
};

struct Output {
  Tensor y;
};

struct ActivateGradients {
  Tensor dx{};
};

struct GateGradients {
  Tensor da{}, db{};
};

/// y = act(x). y may be x itself.
Status activate(Context& context, const ActivateInputs& in, const ActivationView& act,
                const Output& out);

/// Overwrites the gradients that are present, those of trainable parameters included.
Status activate_backward(Context& context, const ActivateBackwardInputs& in,
                         const ActivationView& act, const ActivateGradients& out);

/// y = act(a) ⊙ b. y may be a or b itself.
Status gate(Context& context, const GateInputs& in, const ActivationView& act, const Output& out);

Status gate_backward(Context& context, const GateBackwardInputs& in, const ActivationView& act,
                     const GateGradients& out);

}  // namespace lull
