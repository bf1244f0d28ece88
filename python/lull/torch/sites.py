"""Guesses which modules hold a pattern, so that only those are captured.

A wrong guess costs speed and nothing else: what is fused is decided on the captured graph.
"""

import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from torch import nn

from .activations import Activation, is_silu
from .patterns import LAYER_FUNCTIONS

_LAYERS = nn.Linear, nn.LayerNorm, nn.RMSNorm, nn.GroupNorm, nn.modules.batchnorm._BatchNorm


# Capturing a module takes in all that it holds. For the sake of one layer, more than this many
# would slow the first call by seconds.
MOST_MODULES_FOR_A_LAYER = 64


def is_layer(module: object) -> bool:
    return isinstance(module, _LAYERS)


def is_activation(act: object) -> bool:
    return isinstance(act, (nn.SiLU, Activation)) or is_silu(act)


def is_sequence(forward: Any) -> bool:
    """Whether it is Sequential's own forward method, and no patch that has taken its name."""
    code = getattr(forward, "__code__", None)
    return (
        code is not None
        and code.co_qualname == "Sequential.forward"
        and code.co_filename == nn.modules.container.__file__
    )


def layers_beside_an_activation(module: nn.Module) -> int:
    if is_sequence(type(module).forward):
        return sum(is_layer(one) and is_activation(other) for one, other in pairwise(module))
    if type(module).forward is nn.Module.forward or isinstance(module, Activation):
        return 0
    parts, names = [*_parts(module)], _names_used(type(module))
    if "silu" not in names and not any(map(is_activation, [*parts, *vars(module).values()])):
        return 0
    return sum(map(is_layer, [module, *parts])) + len(names & LAYER_FUNCTIONS)


def _parts(module: nn.Module) -> Iterator[nn.Module]:
    """Its children, and those of the lists and sequences among them that hold no site."""
    for child in module.children():
        yield child
        is_list = isinstance(child, nn.ModuleList | nn.ModuleDict)
        if is_list or (isinstance(child, nn.Sequential) and not layers_beside_an_activation(child)):
            yield from _parts(child)


def _names_used(kind: type) -> set[str]:
    """The globals and attributes that the class's own methods mention."""
    names: set[str] = set()
    for base in kind.__mro__[: kind.__mro__.index(nn.Module)]:
        for name, method in vars(base).items():
            if inspect.isfunction(method) and name != "__init__":
                names |= _names_in(getattr(inspect.unwrap(method), "__code__", method.__code__))
    return names


def _names_in(code: Any) -> set[str]:
    return set(code.co_names).union(*map(_names_in, filter(inspect.iscode, code.co_consts)))
