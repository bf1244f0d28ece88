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
from .fusion import explain, fuse, unfuse
from .library import set_caching
from .packing import pack

__all__ = [
    "Activation",
    "Chain",
    "Hesitation",
    "Identity",
    "Sigmoid",
    "Snake",
    "Swish",
    "batch_norm",
    "explain",
    "fuse",
    "gate",
    "gated_linear",
    "group_norm",
    "layer_norm",
    "linear",
    "pack",
    "rms_norm",
    "set_caching",
    "softmax",
    "unfuse",
]
