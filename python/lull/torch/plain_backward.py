"""The operators' backward passes from their plain definitions, so that they can be differentiated.

Autograd comes here with create_graph=True, and with gradients that are batched.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import plain

Gradients = list[Tensor | None]

_PRODUCTS = "linear", "gated_linear"


def _pull_back(
    function: Callable[..., Tensor], inputs: Sequence[Any], wanted: Sequence[bool], dy: Tensor
) -> Gradients:
    keeps_graph = torch.is_grad_enabled()
    with torch.enable_grad(), torch.autocast(dy.device.type, enabled=False):
        # One input may depend on another. Through an alias, each gets its partial derivative.
        aliases = [x.view_as(x) if wants else x for x, wants in zip(inputs, wanted, strict=True)]
        y = function(*aliases)
    chosen = [alias for alias, wants in zip(aliases, wanted, strict=True) if wants]
    found = iter(torch.autograd.grad(y, chosen, dy, create_graph=keeps_graph))
    return [next(found) if wants else None for wants in wanted]


def _of_product(
    operands: Sequence[Any],
    act: plain.Arguments,
    upstream: Gradients,
    saved: list[Tensor],
    wanted: list[bool],
) -> Gradients:
    """Only the operands that the wanted gradients read have values."""
    sides, count = len(operands) // 2, len(operands)
    x, weights = operands[0], operands[1 : 1 + sides]
    dy, *through_saved = upstream
    needs = [wanted[0] or wanted[1 + side] or wanted[1 + sides + side] for side in range(sides)]

    def epilogue(*tensors: Tensor) -> Tensor:
        return plain.epilogue(tensors[:sides], (*act[:3], list(tensors[sides:])))

    found: Gradients = [dy] + [None] * (sides - 1 + len(act[3]))
    if dy is not None and saved:
        if len(saved) < sides:  # the gradient of `up` does not read `up`
            saved = [*saved, torch.zeros_like(saved[0], requires_grad=True)]
        found = _pull_back(epilogue, [*saved, *act[3]], needs + wanted[count:], dy)
    for side, more in enumerate(through_saved):
        if more is not None:
            found[side] = more if found[side] is None else found[side] + more

    gradients: Gradients = [None] * count + found[sides:]
    for side, dz in enumerate(found[:sides]):
        if dz is None:
            continue
        rows = dz.reshape(dz.shape[:-1].numel(), dz.shape[-1])
        if wanted[0]:
            dx = dz @ weights[side].to(dz.dtype)
            gradients[0] = dx if gradients[0] is None else gradients[0] + dx
        if wanted[1 + side]:
            gradients[1 + side] = rows.t() @ x.reshape(rows.shape[0], x.shape[-1])
        if wanted[1 + sides + side]:
            gradients[1 + sides + side] = rows.sum(0)
    return gradients


def _backward(op: str, *arguments: Any) -> list[Tensor]:
    *given, name, kinds, constants, tensors, upstream, saved, wanted = arguments
    count = len(wanted) - len(tensors)
    inputs, options = [*given[:count], *tensors], given[count:]
    if op == "batch_norm" and not options[0]:  # the running statistics, from the saved ones
        options[2:] = saved[0], saved[1] ** -2 - options[1]

    def forward(*values: Tensor) -> Tensor:
        act = name, kinds, constants, list(values[count:])
        return plain.OPERATIONS[op](*values[:count], *options, act)

    if op in _PRODUCTS:
        found = _of_product(given, (name, kinds, constants, tensors), upstream, saved, wanted)
    else:
        found = _pull_back(forward, inputs, wanted, upstream[0])
    return [
        x.new_zeros(x.shape) if gradient is None else gradient
        for x, gradient, wants in zip(inputs, found, wanted, strict=True)
        if wants
    ]


def register() -> None:
    for op in plain.OPERATIONS:
        torch.library.impl(
            f"lull::{op}_plain_backward", "CompositeImplicitAutograd", partial(_backward, op)
        )
