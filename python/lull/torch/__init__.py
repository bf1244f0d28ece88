"""Lull's kernels as PyTorch operators, with autograd."""

from .activations import Activation, Chain, Hesitation, Identity, Sigmoid, Snake, Swish
from .functional import (
    batch_norm,
    gate,
    gated_linear,
    group_norm,
    layer_norm,
    linear,
    rms_norm,
    softmax,
)
from .fusion import fuse
from .library import set_caching

__all__ = [
    "Activation",
    "Chain",
    "Hesitation",
    "Identity",
    "Sigmoid",
    "Snake",
    "Swish",
    "batch_norm",
    "fuse",
    "gate",
    "gated_linear",
    "group_norm",
    "set_caching",
    "layer_norm",
    "linear",
    "rms_norm",
    "softmax",
]
