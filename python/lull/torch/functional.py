"""The operations. Each takes what its namesake in torch.nn.functional takes, and `act`."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor, nn

from .activations import Activation, as_activation

Act: TypeAlias = nn.Module | None

_ops = torch.ops.lull


def _split(op: str, act: Act) -> tuple[Activation, list[Activation]]:
    """The activation that `op` can fuse, and those that have to follow it."""
    first = as_activation(act)
    rest: list[Activation] = []
    while parts := first.split(op):
        first, rest = parts[0], [parts[1], *rest]
    return first, rest


def _finish(y: Tensor, rest: list[Activation], channels: int = -1) -> Tensor:
    for act in rest:
        y = act(y, channels)
    return y


def gate(a: Tensor, b: Tensor, *, act: Act = None) -> Tensor:
    """act(a) * b. The activation's parameters run along its own `dim`."""
    activation = as_activation(act)
    if parts := activation.split("gate"):
        return gate(parts[0](a), b, act=parts[1])
    if a.shape != b.shape:
        return activation(a) * b
    if a.dtype != b.dtype:
        dtype = torch.promote_types(a.dtype, b.dtype)
        a, b = a.to(dtype), b.to(dtype)
    return _ops.gate.default(a, b, *activation.arguments(a.ndim))


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, act: Act = None) -> Tensor:
    """act(input @ weight.T + bias)"""
    if weight.ndim == 1:
        return linear(input, weight[None], bias, act=act).squeeze(-1)
    if bias is not None and bias.ndim == 0:
        bias = bias.expand(len(weight))
    first, rest = _split("linear", act)
    return _finish(_ops.linear.default(input, weight, bias, *first.arguments()), rest)


def gated_linear(
    input: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    gate_bias: Tensor | None = None,
    up_bias: Tensor | None = None,
    *,
    act: Act = None,
) -> Tensor:
    """linear(input, gate_weight, gate_bias, act=act) * linear(input, up_weight, up_bias)"""
    first, rest = _split("gated_linear", act)
    if rest:
        gates = linear(input, gate_weight, gate_bias, act=act)
        return gates * linear(input, up_weight, up_bias)
    operands = input, gate_weight, up_weight, gate_bias, up_bias
    return _ops.gated_linear.default(*operands, *first.arguments())


def _dimensions(input: Tensor, normalized_shape: Sequence[int]) -> int:
    shape = tuple(normalized_shape)
    if not shape or input.shape[-len(shape) :] != shape:
        raise ValueError(
            f"normalized_shape: expected the last dimensions of {list(input.shape)}, "
            f"got {list(shape)}"
        )
    return len(shape)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    act: Act = None,
) -> Tensor:
    first, rest = _split("layer_norm", act)
    dimensions = _dimensions(input, normalized_shape)
    y = _ops.layer_norm.default(input, weight, bias, dimensions, eps, *first.arguments())
    return _finish(y, rest)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    bias: Tensor | None = None,
    act: Act = None,
) -> Tensor:
    first, rest = _split("rms_norm", act)
    dimensions = _dimensions(input, normalized_shape)
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    y = _ops.rms_norm.default(input, weight, bias, dimensions, eps, *first.arguments())
    return _finish(y, rest)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    act: Act = None,
) -> Tensor:
    first, rest = _split("group_norm", act)
    y = _ops.group_norm.default(input, weight, bias, num_groups, eps, *first.arguments())
    return _finish(y, rest, channels=1)


def _update(average: Tensor | None, measured: Tensor, momentum: float, name: str) -> None:
    if average is None:
        return
    if average.shape != measured.shape:
        raise ValueError(
            f"{name}: expected the shape {list(measured.shape)}, got {list(average.shape)}"
        )
    # As in PyTorch, this does not upset a graph that has saved the average.
    average.data.lerp_(
        measured if measured.dtype == average.dtype else measured.to(average.dtype), momentum
    )


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    act: Act = None,
) -> Tensor:
    if input.shape == (0,):  # PyTorch takes it for an image without channels
        return input.clone()
    if training and input.ndim > 1 and input.numel() == input.shape[1] > 0:
        raise ValueError(
            f"input: expected more than 1 value per channel in training, got {list(input.shape)}"
        )
    first, rest = _split("batch_norm", act)
    given = (None, None) if training else (running_mean, running_var)
    y, *measured = _ops.batch_norm.default(
        input, weight, bias, training, eps, *given, *first.arguments()
    )
    if training and input.numel() > 0:
        _update(running_mean, measured[0], momentum, "running_mean")
        _update(running_var, measured[1], momentum, "running_var")
    return _finish(y, rest, channels=1)


def softmax(
    input: Tensor,
    dim: int | None = None,
    _stacklevel: int = 3,
    dtype: torch.dtype | None = None,
    *,
    act: Act = None,
) -> Tensor:
    """The activation's channels are along `dim`."""
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1
    if dtype is not None:
        input = input.to(dtype)
    if dim not in (-1, max(input.ndim - 1, 0)):
        return softmax(input.movedim(dim, -1), -1, act=act).movedim(-1, dim).contiguous()
    first, rest = _split("softmax", act)
    return _finish(_ops.softmax.default(input, *first.arguments()), rest)
