// Normalizations and softmax, fused with the activation after them. y may be x itself.
//
// Weights, biases and statistics are f32, and those with braces may be left out. For training, give
// the forward pass a place for the statistics and hand them to backward, which recomputes the rest.
#pragma once

#include "lull/activations.h"
#include "lull/context.h"

namespace lull {

/// rstd is 1 / √(variance + eps). Statistics may have any shape with the right number of values.
struct NormOutputs {
  Tensor y;
  Tensor mean{}, rstd{};
};

struct NormGradients {
  Tensor dx{}, dweight{}, dbias{};
};

/// The last `dimensions` of x are normalized together. They are the channels, and have a weight
/// each.
struct LayerNormInputs {
  Tensor x;
  Tensor weight{}, bias{};
  float eps = 1e-5F;
  int dimensions = 1;
};

struct LayerNormBackwardInputs {
  Tensor x;
  Tensor weight{}, bias{};
  Tensor mean, rstd, dy;
  int dimensions = 1;
};

using RmsNormInputs = LayerNormInputs;

struct RmsNormOutputs {
  Tensor y;
  Tensor rstd{};
};

struct RmsNormBackwardInputs {
  Tensor x;
  Tensor weight{}, bias{};
  Tensor rstd, dy;
  int dimensions = 1;
};

/// x is [N, C, ...] or [N, ..., C], and the statistics are [N, groups].
struct GroupNormInputs {
  Tensor x;
  std::int64_t groups;  // C gives instance norm
  Tensor weight{}, bias{};
  float eps = 1e-5F;
  Layout layout = Layout::channels_first;
};

struct GroupNormBackwardInputs {
  Tensor x;
  std::int64_t groups;
  Tensor weight{}, bias{};
  Tensor mean, rstd, dy;
  Layout layout = Layout::channels_first;
};

/// x is [N, C, ...] or [N, ..., C], and the statistics are [C]. Inference needs the running ones.
/// Training measures the batch, and moves them towards it by `momentum` if they are given.
struct BatchNormInputs {
  Tensor x;
  Tensor weight{}, bias{};
  Tensor running_mean{}, running_var{};
  bool training;
  float momentum = 0.1F;
  float eps = 1e-5F;
  Layout layout = Layout::channels_first;
};

struct BatchNormBackwardInputs {
  Tensor x;
  Tensor weight{}, bias{};
  Tensor mean, rstd, dy;
  bool training;  // as in the forward pass
  Layout layout = Layout::channels_first;
};

struct SoftmaxInputs {
  Tensor x;
};

/// For each row, its maximum and 1 / Σ exp(x − max).
struct SoftmaxOutputs {
  Tensor y;
  Tensor max{}, rsum{};
};

struct SoftmaxBackwardInputs {
  Tensor x;
  Tensor max, rsum, dy;
};

struct SoftmaxGradients {
  Tensor dx{};
};

/// y = act((x − mean)·rstd·weight + bias)
Status layer_norm(Context& context, const LayerNormInputs& in, const ActivationView& act,
                  const NormOutputs& out);

/// Overwrites the gradients that are present, those of trainable parameters included.
Status layer_norm_backward(Context& context, const LayerNormBackwardInputs& in,
                           const ActivationView& act, const NormGradients& out);

/// y = act(x·rstd·weight + bias), with the mean square in the variance's place.
Status rms_norm(Context& context, const RmsNormInputs& in, const ActivationView& act,
                const RmsNormOutputs& out);

Status rms_norm_backward(Context& context, const RmsNormBackwardInputs& in,
                         const ActivationView& act, const NormGradients& out);

Status group_norm(Context& context, const GroupNormInputs& in, const ActivationView& act,
                  const NormOutputs& out);

Status group_norm_backward(Context& context, const GroupNormBackwardInputs& in,
                           const ActivationView& act, const NormGradients& out);

Status batch_norm(Context& context, const BatchNormInputs& in, const ActivationView& act,
                  const NormOutputs& out);

Status batch_norm_backward(Context& context, const BatchNormBackwardInputs& in,
                           const ActivationView& act, const NormGradients& out);

/// y = act(softmax(x)), over the last dimension.
Status softmax(Context& context, const SoftmaxInputs& in, const ActivationView& act,
               const SoftmaxOutputs& out);

Status softmax_backward(Context& context, const SoftmaxBackwardInputs& in,
                        const ActivationView& act, const SoftmaxGradients& out);

}  // namespace lull
