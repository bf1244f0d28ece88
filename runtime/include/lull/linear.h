// Matrix products fused with an activation. x is [..., in] and y is [..., out]. Biases are optional
// and [out]. The activation's channels are the outputs.
#pragma once

#include "lull/activations.h"
#include "lull/weight.h"

namespace lull {

struct LinearInputs {
  Tensor x;
  Weight weight;
  Tensor bias{};
};

struct LinearOutputs {
  Tensor y;
  Tensor pre_activation{};  // give it for training: backward needs it
};

struct LinearBackwardInputs {
  Tensor x;
  Weight weight;
  Tensor pre_activation{};  // may be left out for Identity
  Tensor dy;
};

/// dweight has the layout of the weight, or of the tensor that it was packed from.
struct LinearGradients {
  Tensor dx{}, dweight{}, dbias{};
};

struct GatedLinearInputs {
  Tensor x;
  Weight gate_weight, up_weight;  // in the same layout
  Tensor gate_bias{}, up_bias{};
};

struct GatedLinearOutputs {
  Tensor y;
  Tensor gate{}, up{};  // the two pre-activations, for training
};

struct GatedLinearBackwardInputs {
  Tensor x;
  Weight gate_weight, up_weight;
  Tensor gate, up, dy;
};

struct GatedLinearGradients {
  Tensor dx{}, dgate_weight{}, dup_weight{}, dgate_bias{}, dup_bias{};
};

/// y = act(x·Wᵀ + b)
Status linear(Context& context, const LinearInputs& in, const ActivationView& act,
              const LinearOutputs& out);

/// Overwrites the gradients that are present, those of trainable parameters included.
Status linear_backward(Context& context, const LinearBackwardInputs& in, const ActivationView& act,
                       const LinearGradients& out);

/// y = act(x·Wgᵀ + bg) ⊙ (x·Wuᵀ + bu). With Swish it is SwiGLU.
Status gated_linear(Context& context, const GatedLinearInputs& in, const ActivationView& act,
                    const GatedLinearOutputs& out);

Status gated_linear_backward(Context& context, const GatedLinearBackwardInputs& in,
                             const ActivationView& act, const GatedLinearGradients& out);

}  // namespace lull
