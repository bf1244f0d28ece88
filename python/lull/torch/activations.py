"""The activations, as modules. The operations take them as `act`."""

import torch
from torch import Tensor, nn

from .library import FUSIONS, run
from .plain import PARAMETERS, THEN, Arguments, Value, halves
from .torch_state import has_global_hooks, has_hooks

IDENTITY = "identity"
RANDOM_SLEEP = "random_sleep"


class Activation(nn.Module):
    """The catalog's activation of that name, with its parameters by name.

    A parameter is a number, a tensor or an `nn.Parameter`. A tensor with one dimension runs along
    `dim`, and any other broadcasts against the input. In a chain, a name that both halves have
    starts with `first_` or `second_`.
    """

    def __init__(self, name: str, dim: int = -1, **parameters: Value) -> None:
        super().__init__()
        self.name = name
        self.dim = dim
        parameters = _in_order(name, parameters)
        self.parameter_names = tuple(parameters)
        for key, value in parameters.items():
            if isinstance(value, Tensor) and not isinstance(value, nn.Parameter):
                self.register_buffer(key, value)
            elif isinstance(value, str | bytes):
                raise TypeError(f"{key}: expected a number or a tensor, got {value!r}")
            else:
                setattr(self, key, value if isinstance(value, Tensor) else float(value))

    def arguments(self, rank: int | None = None, dim: int | None = None) -> Arguments:
        """With the input's `rank`, parameters are shaped to broadcast along `dim` or its own."""
        if self.name == RANDOM_SLEEP and not self.training:
            return IDENTITY, "", [], []
        kinds = ""
        constants: list[float] = []
        tensors: list[Tensor] = []
        for key in self.parameter_names:
            value = getattr(self, key)
            if isinstance(value, (float, int)):
                kinds += "c"
                constants.append(value)
            else:
                kinds += "t"
                along = self.dim if dim is None else dim
                tensors.append(value if rank is None else _run_along(value, along, rank))
        if self.name == RANDOM_SLEEP:
            kinds += "s"
            tensors.append(torch.randint(2**62, (), device="cpu"))
        return self.name, kinds, constants, tensors

    def forward(self, x: Tensor, dim: int | None = None) -> Tensor:
        return activate(x, self.arguments(x.ndim, dim))

    def extra_repr(self) -> str:
        values = {key: getattr(self, key) for key in self.parameter_names}
        shown = [
            f"{key}={list(value.shape) if isinstance(value, Tensor) else value}"
            for key, value in values.items()
        ]
        return ", ".join(shown + [f"dim={self.dim}"] * (self.dim != -1))


def _in_order(name: str, given: dict[str, Value]) -> dict[str, Value]:
    """All of the activation's parameters, as its kernels take them."""
    parts = [PARAMETERS[part] for part in name.split(THEN) if part in PARAMETERS]
    if len(parts) <= name.count(THEN):
        if len(given) > 1:
            raise ValueError(
                f"name: '{name}' needs a formula in lull/torch/plain.py, for the order"
            )
        return given
    defaults = parts[0]
    if len(parts) > 1:
        shared = parts[0].keys() & parts[1].keys()
        defaults = {
            prefix + key if key in shared else key: value
            for prefix, part in zip(("first_", "second_"), parts, strict=True)
            for key, value in part.items()
        }
    if unknown := [key for key in given if key not in defaults]:
        expected = ", ".join(defaults) or "none"
        raise TypeError(f"{unknown[0]}: {name} has no such parameter; it has {expected}")
    return {**defaults, **given}


def _run_along(values: Tensor, dim: int, rank: int) -> Tensor:
    if values.ndim != 1 or dim in (-1, rank - 1):
        return values
    if not -rank <= dim < rank:
        raise IndexError(f"dim: expected {-rank} to {rank - 1} for this input, got {dim}")
    return values.view(-1, *[1] * (rank - 1 - dim % rank))


def activate(x: Tensor, act: Arguments) -> Tensor:
    if act[0] == IDENTITY:
        return x
    if THEN in act[0] and f"activate.{act[0]}" not in FUSIONS:
        first, second = halves(act)
        return activate(activate(x, first), second)
    if act[3]:
        x, act = broadcast(x, act)
    return run("activate", act, x)


def broadcast(x: Tensor, act: Arguments) -> tuple[Tensor, Arguments]:
    """The kernels take parameters that vary along adjacent dimensions, and do not enlarge x."""
    if all(values.ndim < 2 for values in act[3]):
        return x, act
    for values in act[3]:
        sizes = zip(reversed(values.shape), reversed(x.shape), strict=False)
        if values.ndim > x.ndim or any(have == 1 and size != 1 for size, have in sizes):
            x = x.expand(torch.broadcast_shapes(x.shape, values.shape))
    return x, (*act[:3], [_without_gaps(values, x) for values in act[3]])


def _without_gaps(values: Tensor, x: Tensor) -> Tensor:
    varying = [axis for axis in range(-values.ndim, 0) if values.shape[axis] != 1]
    if not varying or len(varying) == varying[-1] - varying[0] + 1:
        return values
    gaps = set(range(varying[0], varying[-1])) - set(varying)
    return values.expand([x.shape[axis] if axis in gaps else -1 for axis in range(-values.ndim, 0)])


class Identity(Activation):
    def __init__(self) -> None:
        super().__init__(IDENTITY)


class Sigmoid(Activation):
    def __init__(self) -> None:
        super().__init__("sigmoid")


class Swish(Activation):
    """x·sigmoid(βx). The default is SiLU."""

    def __init__(self, beta: Value = 1.0, dim: int = -1) -> None:
        super().__init__("swish", dim, beta=beta)


class Snake(Activation):
    """x + sin²(ax) / b"""

    def __init__(self, a: Value = 1.0, b: Value = 1.0, dim: int = -1) -> None:
        super().__init__("snake", dim, a=a, b=b)


class Hesitation(Activation):
    """x + α·(sin 2π(βx + φ) − sin 2πφ) / (2πβ). The phase φ is in turns and has no gradient.

    `phase="random"` takes dropout's place: each element draws a phase from PyTorch's generator in
    training, and in eval mode the module is the identity.
    """

    phase: Value | str

    def __init__(
        self, alpha: Value = 1.0, beta: Value = 1.0, phase: Value | str = 0.0, dim: int = -1
    ) -> None:
        if isinstance(phase, str) and phase != "random":
            raise ValueError(f'phase: expected a number, a tensor or "random", got {phase!r}')
        if isinstance(phase, Tensor) and phase.requires_grad:
            raise ValueError("phase: expected a tensor that needs no gradient; Lull gives it none")
        if isinstance(phase, str):
            super().__init__(RANDOM_SLEEP, dim, alpha=alpha, beta=beta)
            self.phase = phase
        else:
            super().__init__("phased_hesitation", dim, alpha=alpha, beta=beta, phase=phase)

    def arguments(self, rank: int | None = None, dim: int | None = None) -> Arguments:
        name, kinds, constants, tensors = super().arguments(rank, dim)
        if kinds[2:] == "c" and constants[-1] == 0:
            return "hesitation", kinds[:2], constants[:-1], tensors
        return name, kinds, constants, tensors

    def extra_repr(self) -> str:
        return super().extra_repr() + ", phase='random'" * (self.name == RANDOM_SLEEP)


class Chain(Activation):
    """second(first(x)), in one kernel where the library has it and otherwise in two."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__("chain")
        for half in first, second:
            check_activation(half)
        self.first, self.second = (
            half if isinstance(half, nn.Module) else Identity() if half is None else Swish()
            for half in (first, second)
        )

    def forward(self, x: Tensor, dim: int | None = None) -> Tensor:
        if (both := self.joined(x.ndim, dim)) is not None:
            return activate(x, both)
        return call(self.second, call(self.first, x, dim), dim)

    def joined(self, rank: int | None, dim: int | None) -> Arguments | None:
        """None unless one kernel may stand for both halves."""
        for half in self.first, self.second:
            if not is_only_its_formula(half) or getattr(half, "name", "") in _NEVER_JOINED:
                return None
        first, second = (arguments_of(half, rank, dim) for half in (self.first, self.second))
        name = first[0] + THEN + second[0]
        return name, first[1] + second[1], first[2] + second[2], first[3] + second[3]


_NEVER_JOINED = "chain", RANDOM_SLEEP, IDENTITY
SILU: Arguments = "swish", "c", [1.0], []
NO_ACTIVATION: Arguments = IDENTITY, "", [], []
_FORWARDS = Activation.forward, Chain.forward


def is_silu(act: object) -> bool:
    kind = type(act)
    is_hugging_faces = (
        kind.__name__ == "SiLUActivation" and kind.__module__ == "transformers.activations"
    )
    return kind is nn.SiLU or act is nn.functional.silu or is_hugging_faces


def check_activation(act: object) -> None:
    if not (act is None or isinstance(act, Activation) or is_silu(act)):
        raise TypeError(f"act: expected one of Lull's activations, such as Swish(), got {act!r}")


def is_only_its_formula(act: object) -> bool:
    """Whether calling it would run no hook, and no code that a subclass or a patch has put in."""
    if not isinstance(act, nn.Module):
        return True
    kind = type(act)
    if has_hooks(act) or has_global_hooks() or "forward" in act.__dict__:
        return False
    if isinstance(act, Activation):
        return kind.forward in _FORWARDS
    return kind.forward.__module__ == kind.__module__ and not hasattr(kind.forward, "__wrapped__")


def arguments_of(act: object, rank: int | None = None, dim: int | None = None) -> Arguments:
    if isinstance(act, Activation):
        return act.arguments(rank, dim)
    return NO_ACTIVATION if act is None else SILU


def call(act: nn.Module, x: Tensor, dim: int | None) -> Tensor:
    """Calls it as a module, so that all of its code runs."""
    takes_dim = dim is not None and isinstance(act, Activation) and type(act).forward in _FORWARDS
    return act(x, dim=dim) if takes_dim else act(x)
