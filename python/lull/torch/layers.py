"""Runs a layer of torch.nn and the activation after it as one operation.

Everything is checked at each call, and whatever does not fit runs as it was written. So a fused
model may still get hooks, new layers, another type or another device.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from . import functional
from .activations import Activation, Chain, as_activation, is_silu
from .library import DEVICES, DTYPES

Layer = Any  # a module of the class that the function is listed for
Function = Callable[[Any], Any]


def _linear(layer: Layer, x: Tensor, act: Activation) -> Tensor:
    return functional.linear(x, layer.weight, layer.bias, act=act)


def _layer_norm(layer: Layer, x: Tensor, act: Activation) -> Tensor:
    shape = layer.normalized_shape
    return functional.layer_norm(x, shape, layer.weight, layer.bias, layer.eps, act=act)


def _rms_norm(layer: Layer, x: Tensor, act: Activation) -> Tensor:
    return functional.rms_norm(x, layer.normalized_shape, layer.weight, layer.eps, act=act)


def _group_norm(layer: Layer, x: Tensor, act: Activation) -> Tensor:
    return functional.group_norm(x, layer.num_groups, layer.weight, layer.bias, layer.eps, act=act)


def _batch_norm(layer: Layer, x: Tensor, act: Activation) -> Tensor:
    layer._check_input_dim(x)
    momentum = layer.momentum
    running = layer.running_mean, layer.running_var
    measures = layer.training or layer.running_mean is None
    if layer.training and not layer.track_running_stats:
        running = None, None
    elif layer.training and layer.num_batches_tracked is not None:
        layer.num_batches_tracked.add_(1)
        if momentum is None:
            momentum = 1 / float(layer.num_batches_tracked)
    return functional.batch_norm(
        x, *running, layer.weight, layer.bias, measures, momentum or 0.0, layer.eps, act=act
    )


# By the forward method, which covers the subclasses that keep it. Each has its channels' dimension.
_LAYERS: dict[object, tuple[Callable[[Layer, Tensor, Activation], Tensor], int]] = {
    nn.Linear.forward: (_linear, -1),
    nn.LayerNorm.forward: (_layer_norm, -1),
    nn.RMSNorm.forward: (_rms_norm, -1),
    nn.GroupNorm.forward: (_group_norm, 1),
    nn.BatchNorm2d.forward: (_batch_norm, 1),
}


def is_layer(layer: object) -> bool:
    return isinstance(layer, nn.Module) and getattr(type(layer), "forward", None) in _LAYERS


def is_linear(layer: object) -> bool:
    return getattr(type(layer), "forward", None) is nn.Linear.forward


def is_activation(act: object) -> bool:
    if isinstance(act, Activation):
        return type(act).forward in (Activation.forward, Chain.forward)
    return is_silu(act)


def _is_observed(module: object) -> bool:
    """Whether more than the class's forward would run."""
    if not isinstance(module, nn.Module):
        return False
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in module.__dict__
        or torch_module._has_any_global_hook()
    )


def _is_plain(tensor: object) -> bool:
    return (
        isinstance(tensor, Tensor)
        and type(tensor) in (Tensor, nn.Parameter)
        and tensor.dtype in DTYPES
        and tensor.device.type in DEVICES
        and tensor.layout == torch.strided
        and not tensor.is_nested
    )


def _fits(layer: Layer, act: Function, x: Any) -> bool:
    if not (is_layer(layer) and is_activation(act) and _is_plain(x) and x.ndim > 0):
        return False
    if _is_observed(layer) or _is_observed(act):
        return False
    # Reading a parametrized weight runs code, which may draw or update.
    if "weight" not in layer._parameters or not (layer.weight is None or _is_plain(layer.weight)):
        return False
    has_one_axis = len(getattr(layer, "normalized_shape", ())) < 2
    channels = _LAYERS[type(layer).forward][1] if has_one_axis else None
    return as_activation(act).suits_channels(channels, x.ndim)


def activated(layer: Layer, act: Function, x: Any) -> Any:
    """act(layer(x))"""
    if not _fits(layer, act, x):
        return act(layer(x))
    return _LAYERS[type(layer).forward][0](layer, x, as_activation(act))


def gated(gate: Layer, up: Layer, act: Function, x: Any) -> Any:
    """act(gate(x)) * up(x)"""
    fits = is_linear(gate) and is_linear(up) and _fits(gate, act, x) and _fits(up, act, x)
    if not fits or gate.weight.shape != up.weight.shape or gate.weight.dtype != up.weight.dtype:
        return activated(gate, act, x) * up(x)
    weights = gate.weight, up.weight, gate.bias, up.bias
    return functional.gated_linear(x, *weights, act=as_activation(act))
