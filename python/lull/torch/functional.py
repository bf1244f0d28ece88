"""The operations. Each takes what its namesake in torch.nn.functional takes, and `act`."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from . import plain
from .activations import (
    NO_ACTIVATION,
    Chain,
    activate,
    arguments_of,
    broadcast,
    call,
    check_activation,
    is_only_its_formula,
)
from .library import FUSIONS, OPERATORS, needs_plain, run
from .plain import THEN, Arguments

# `fuse` gives the activation as it found it in a graph.
Act: TypeAlias = nn.Module | Arguments | None
Steps: TypeAlias = list[nn.Module | Arguments]


def _split(op: str, act: Act, rank: int | None = None) -> tuple[Arguments, Steps]:
    """The activation that `op` can fuse, and those that have to follow it."""
    if isinstance(act, tuple):
        whole = act
    else:
        check_activation(act)
        if act is not None and not is_only_its_formula(act):
            return NO_ACTIVATION, [act]
        if not isinstance(act, Chain):
            whole = arguments_of(act, rank)
        elif (joined := act.joined(rank, None)) is not None and rank is not None:
            whole = joined
        elif joined is not None and f"{op}.{joined[0]}" in FUSIONS:
            return joined, []
        else:
            first, rest = _split(op, act.first, rank)
            return first, [*rest, act.second]
    if THEN not in whole[0] or f"{op}.{whole[0]}" in FUSIONS:
        return whole, []
    first, second = plain.halves(whole)
    return first, [second]


def _finish(y: Tensor, rest: Steps, channels: int | None = -1) -> Tensor:
    for act in rest:
        if not isinstance(act, tuple):
            y = call(act, y, channels)
            continue
        tensors = act[3]
        if channels == 1:
            tensors = [values.view(-1, *[1] * (y.ndim - 2)) for values in tensors]
        y = activate(y, (*act[:3], tensors))
    return y


def _fused(op: str, act: Act, *operands: Any, channels: int = -1) -> Tensor:
    first, rest = _split(op, act)
    y = run(op, first, *operands)
    return _finish(y, rest, channels) if rest else y


def gate(a: Tensor, b: Tensor, *, act: Act = None) -> Tensor:
    """act(a) * b. The activation's parameters run along its own `dim`."""
    first, rest = _split("gate", act, a.ndim)
    if first[3]:
        a, first = broadcast(a, first)
    if rest or a.shape != b.shape:
        return _finish(activate(a, first), rest, None) * b
    if a.dtype != b.dtype:
        dtype = torch.promote_types(a.dtype, b.dtype)
        a, b = a.to(dtype), b.to(dtype)
    return run("gate", first, a, b)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None, *, act: Act = None) -> Tensor:
    """act(input @ weight.T + bias)"""
    if weight.ndim == 1:
        return linear(input, weight[None], bias, act=act).squeeze(-1)
    if bias is not None and bias.ndim == 0:
        bias = bias.expand(len(weight))
    return _fused("linear", act, input, weight, bias)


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
        gates = _finish(linear(input, gate_weight, gate_bias, act=first), rest)
        return gates * linear(input, up_weight, up_bias)
    return run("gated_linear", first, input, gate_weight, up_weight, gate_bias, up_bias)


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
    return _fused("layer_norm", act, input, weight, bias, _dimensions(input, normalized_shape), eps)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    bias: Tensor | None = None,
    act: Act = None,
) -> Tensor:
    if eps is None:
        eps = torch.finfo(torch.promote_types(input.dtype, torch.float32)).eps
    return _fused("rms_norm", act, input, weight, bias, _dimensions(input, normalized_shape), eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    act: Act = None,
) -> Tensor:
    return _fused("group_norm", act, input, weight, bias, num_groups, eps, channels=1)


def _update(average: Tensor | None, measured: Tensor, momentum: float, name: str) -> None:
    if average is None:
        return
    if average.shape != measured.shape:
        raise ValueError(
            f"{name}: expected the shape {list(measured.shape)}, got {list(average.shape)}"
        )
    # In f32 or wider, since the batch's variance may lie beyond the range of the average's type.
    moved = torch.add(measured * momentum, average.detach(), alpha=1 - momentum)
    # As in PyTorch, the write leaves the version alone, so it upsets no graph that has saved the
    # average. A compiler would not see a write through `.data`.
    (average if torch.compiler.is_compiling() else average.data).copy_(moved)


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
    if needs_plain(input):
        running = running_mean, running_var
        y = plain.batch_norm(input, weight, bias, training, eps, *running, first, momentum)
        return _finish(y, rest, channels=1)
    given = (None, None) if training else (running_mean, running_var)
    y, *measured = OPERATORS["batch_norm"](input, weight, bias, training, eps, *given, *first)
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
    return _fused("softmax", act, input)
