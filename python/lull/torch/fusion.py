"""Swaps a model's modules for subclasses whose forward methods call Lull."""

import functools
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeVar

from torch import nn

from . import layers
from .dataflow import Roles, fuse_calls
from .source import NoSource, called_names, rewritten

Model = TypeVar("Model", bound=nn.Module)


def fuse(model: Model, *, verbose: bool = True) -> Model:
    """Fuses, in place, each Linear or norm with an activation that alone reads its result.

    It prints what it fused. No layer is replaced or renamed, so state dicts stay as they are.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model: expected a torch.nn.Module, got {type(model).__name__}")
    lines, count = [], 0
    for path, module in model.named_modules():
        title = f"{path or 'model'} ({type(module).__name__})"
        try:
            fusions = _fuse_module(module)
        except NoSource as reason:
            lines.append(f"  {title}: left as it is, since {reason}")
            continue
        count += len(fusions)
        lines += [f"  {title}: {fusion}" for fusion in fusions]
    if verbose:
        print("\n".join([f"Lull fused {count} {'place' if count == 1 else 'places'}.", *lines]))
    return model


class Fused:
    """What a fused class adds to its original. It keeps the name, which configurations store."""

    _lull_activated = staticmethod(layers.activated)
    _lull_gated = staticmethod(layers.gated)
    _lull_origin: tuple[type[nn.Module], Roles]

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _new_fused, self._lull_origin, self.__getstate__()

    def _get_name(self) -> str:
        return f"Fused{type(self).__name__}"


def _new_fused(original: Any, roles: Roles) -> nn.Module:
    try:
        return object.__new__(_fused_class(original, roles)[0])
    except NoSource:
        return object.__new__(original)


def _fuse_module(module: nn.Module) -> list[str]:
    original: Any = module._lull_origin[0] if isinstance(module, Fused) else type(module)
    inside = [*module.children()]
    if not any(map(layers.is_layer, inside + [m for child in inside for m in child.children()])):
        return []
    if "forward" in vars(module):
        raise NoSource("its forward has been replaced")

    if original.forward is nn.Sequential.forward:
        fused_class = _fused_class(original, Roles())[0]
        fusions = [*_sequential_fusions(module)]
    elif roles := _roles_in(module, original.forward):
        fused_class, fusions = _fused_class(original, roles)
    else:
        return []
    if fusions:
        module.__class__ = fused_class
    return fusions


def _roles_in(module: nn.Module, forward: Any) -> Roles | None:
    """None for a module without an activation, whose source does not matter."""
    code = getattr(inspect.unwrap(forward), "__code__", None)
    calls_silu = code is not None and "silu" in code.co_names
    if not calls_silu and not any(
        map(layers.is_activation, [*module.children(), *vars(module).values()])
    ):
        return None
    called = called_names(forward, module)
    tests = layers.is_layer, layers.is_linear, layers.is_activation
    return Roles(*(frozenset(name for name in called if test(called[name])) for test in tests))


@functools.cache
def _fused_class(original: Any, roles: Roles) -> tuple[type[nn.Module], list[str]]:
    fusions: list[str] = []
    forward: Any = _run_sequence
    if original.forward is not nn.Sequential.forward:
        forward = rewritten(original.forward, lambda tree: fusions.extend(fuse_calls(tree, roles)))
    if not fusions and forward is not _run_sequence:
        return original, []
    members = {
        "forward": forward,
        "_lull_origin": (original, roles),
        "__module__": original.__module__,
    }
    return type(original.__name__, (Fused, original), members), fusions


def _is_pair(layer: object, act: object) -> bool:
    return layers.is_layer(layer) and layers.is_activation(act)


def _sequential_fusions(module: nn.Module) -> Iterator[str]:
    for (name, layer), (_, act) in pairwise(module._modules.items()):
        if _is_pair(layer, act):
            yield f"{type(act).__name__} after {name} ({type(layer).__name__})"


def _run_sequence(self: nn.Sequential, input: Any) -> Any:
    steps = list(self)
    while steps:
        if len(steps) > 1 and _is_pair(steps[0], steps[1]):
            input, steps = layers.activated(steps[0], steps[1], input), steps[2:]
        else:
            input, steps = steps[0](input), steps[1:]
    return input
