"""The activations, as modules. The operations take them as `act`."""

from typing import TypeAlias

import torch
from torch import Tensor, nn

from .library import FUSIONS

Value: TypeAlias = float | Tensor

# How an operator is told of an activation: its name in the catalog, a letter for each parameter
# (constant, tensor or seed), the constants, and the others.
Arguments = tuple[str, str, list[float], list[Tensor]]

IDENTITY = "identity"

_activate = torch.ops.lull.activate.default


class Activation(nn.Module):
    """The catalog's activation of that name, with its parameters in order.

    A parameter is a number, a tensor or an `nn.Parameter`. A tensor with one dimension runs along
    `dim`, and any other broadcasts against the input.
    """

    def __init__(self, name: str, dim: int = -1, **parameters: Value) -> None:
        super().__init__()
        self.name = name
        self.dim = dim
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
        return self.name, kinds, constants, tensors

    def split(self, op: str) -> tuple["Activation", "Activation"] | None:
        """The two steps to take where `op` has no kernel for the whole."""
        return None

    def suits_channels(self, dim: int | None, rank: int) -> bool:
        """Whether its parameters mean the same in an operation whose channels are at `dim`."""
        is_same_axis = dim is not None and self.dim in (dim % rank, dim % rank - rank)
        return all(
            not isinstance(value, Tensor)
            or value.numel() == 1
            or (is_same_axis and value.ndim == 1)
            for value in [getattr(self, key) for key in self.parameter_names]
        )

    def forward(self, x: Tensor, dim: int | None = None) -> Tensor:
        name, kinds, constants, tensors = self.arguments(x.ndim, dim)
        return x if name == IDENTITY else _activate(x, name, kinds, constants, tensors)

    def extra_repr(self) -> str:
        values = {key: getattr(self, key) for key in self.parameter_names}
        shown = [
            f"{key}={list(value.shape) if isinstance(value, Tensor) else value}"
            for key, value in values.items()
        ]
        return ", ".join(shown + [f"dim={self.dim}"] * (self.dim != -1))


def _run_along(values: Tensor, dim: int, rank: int) -> Tensor:
    if values.ndim != 1 or dim in (-1, rank - 1):
        return values
    if not -rank <= dim < rank:
        raise IndexError(f"dim: expected {-rank} to {rank - 1} for this input, got {dim}")
    return values.view(-1, *[1] * (rank - 1 - dim % rank))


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
            super().__init__("random_sleep", dim, alpha=alpha, beta=beta)
            self.phase = phase
        else:
            super().__init__("phased_hesitation", dim, alpha=alpha, beta=beta, phase=phase)

    def arguments(self, rank: int | None = None, dim: int | None = None) -> Arguments:
        name, kinds, constants, tensors = super().arguments(rank, dim)
        if name == "random_sleep":
            if not self.training:
                return IDENTITY, "", [], []
            seed = torch.randint(2**62, (), device="cpu")
            return name, kinds + "s", constants, [*tensors, seed]
        if kinds[2] == "c" and constants[-1] == 0:
            return "hesitation", kinds[:2], constants[:-1], tensors
        return name, kinds, constants, tensors

    def extra_repr(self) -> str:
        return super().extra_repr() + ", phase='random'" * (self.name == "random_sleep")


class Chain(Activation):
    """second(first(x)), in one kernel where the library has it and otherwise in two."""

    def __init__(self, first: nn.Module, second: nn.Module) -> None:
        super().__init__("chain")
        self.first = as_activation(first)
        self.second = as_activation(second)

    def arguments(self, rank: int | None = None, dim: int | None = None) -> Arguments:
        first, second = self.first.arguments(rank, dim), self.second.arguments(rank, dim)
        name = f"{first[0]}_then_{second[0]}"
        return name, first[1] + second[1], first[2] + second[2], first[3] + second[3]

    def split(self, op: str) -> tuple[Activation, Activation] | None:
        parts = self.first, self.second
        # Asking random sleep for its arguments would draw a seed.
        is_plain = all(part.name not in ("chain", "random_sleep") for part in parts)
        return None if is_plain and f"{op}.{self.arguments()[0]}" in FUSIONS else parts

    def suits_channels(self, dim: int | None, rank: int) -> bool:
        return self.first.suits_channels(dim, rank) and self.second.suits_channels(dim, rank)

    def forward(self, x: Tensor, dim: int | None = None) -> Tensor:
        if self.split("activate"):
            return self.second(self.first(x, dim), dim)
        return super().forward(x, dim)


_NONE, _SILU = Identity(), Swish()


def is_silu(act: object) -> bool:
    kind = type(act)
    is_hugging_faces = (
        kind.__name__ == "SiLUActivation" and kind.__module__ == "transformers.activations"
    )
    return kind is nn.SiLU or act is nn.functional.silu or is_hugging_faces


def as_activation(act: object) -> Activation:
    if isinstance(act, Activation):
        return act
    if act is None:
        return _NONE
    if is_silu(act):
        return _SILU
    raise TypeError(f"act: expected one of Lull's activations, such as Swish(), got {act!r}")
