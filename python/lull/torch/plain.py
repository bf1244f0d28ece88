"""Each activation and operation in plain PyTorch.

These serve what the kernels do not: float64, other devices, second and forward-mode derivatives,
torch.func and ONNX export. An operation takes what its operator in torch.ops.lull takes.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

Value: TypeAlias = float | Tensor

# How an operator is told of an activation: its name in the catalog, a letter for each parameter
# (constant, tensor or seed), the constants, and the others.
Arguments: TypeAlias = tuple[str, str, list[float], list[Tensor]]

THEN = "_then_"  # joins the names in a chain


def identity(x: Tensor) -> Tensor:
    return x


def sigmoid(x: Tensor) -> Tensor:
    return x.sigmoid()


def swish(x: Tensor, beta: Value = 1.0) -> Tensor:
    return x * (beta * x).sigmoid()


def snake(x: Tensor, a: Value = 1.0, b: Value = 1.0) -> Tensor:
    return x + (a * x).sin().square() / b


def phased_hesitation(
    x: Tensor, alpha: Value = 1.0, beta: Value = 1.0, phase: Value = 0.0
) -> Tensor:
    # The difference of sines as a product, which has no division by β.
    half_angle = math.pi * beta * x
    return x + alpha * x * _sinc(half_angle) * (half_angle + 2 * math.pi * phase).cos()


def hesitation(x: Tensor, alpha: Value = 1.0, beta: Value = 1.0) -> Tensor:
    return phased_hesitation(x, alpha, beta)


def random_sleep(x: Tensor, alpha: Value = 1.0, beta: Value = 1.0, *, seed: Tensor) -> Tensor:
    return phased_hesitation(x, alpha, beta, _phases(x, seed))


FORMULAS: dict[str, Callable[..., Tensor]] = {
    formula.__name__: formula
    for formula in (identity, sigmoid, swish, snake, hesitation, phased_hesitation, random_sleep)
}

# For each activation, the names of its parameters in order, and their defaults.
PARAMETERS: dict[str, dict[str, float]] = {
    name: {
        key: parameter.default
        for key, parameter in inspect.signature(formula).parameters.items()
        if parameter.default is not parameter.empty
    }
    for name, formula in FORMULAS.items()
}


def _sinc(t: Tensor) -> Tensor:
    """sin(t) / t. torch.sinc has no second derivative at 0, and ONNX lacks it."""
    is_small = t.abs() < 0.5
    square, large = torch.where(is_small, t, 0.0).square(), torch.where(is_small, 1.0, t)
    series = torch.ones_like(t)
    for k in range(14, 0, -2):
        series = 1 - series * square / (k * (k + 1))
    return torch.where(is_small, series, large.sin() / large)


def _phases(x: Tensor, seed: Tensor) -> Tensor:
    """The kernels' generator, which docs/maths.md defines. int64 wraps as they need."""
    low = 2**32 - 1

    def mixed(z: Tensor, shift: int) -> Tensor:
        return z ^ (z >> shift & (1 << 64 - shift) - 1)

    key = seed.to(x.device) + (0x9E3779B97F4A7C15 - 2**64)
    key = mixed(key, 30) * (0xBF58476D1CE4E5B9 - 2**64)
    key = mixed(mixed(key, 27) * (0x94D049BB133111EB - 2**64), 31)
    index = torch.arange(x.numel(), device=x.device).view(x.shape)
    h = mixed(index + key & low, 16) * 0x7FEB352D & low
    h = (mixed(h, 15) ^ ((index >> 32) + (key >> 32) & low)) * 0x846CA68B & low
    h = mixed(h, 16) * 0x9E3779B1 & low
    return (h >> 8).to(x.dtype) / 2**24


def halves(act: Arguments) -> tuple[Arguments, Arguments]:
    """The two activations of a chain."""
    name, kinds, constants, tensors = act
    first, second = name.split(THEN)
    count = len(_parameters_of(first)) + (first == "random_sleep")
    numbers = kinds[:count].count("c")
    return (
        (first, kinds[:count], constants[:numbers], tensors[: count - numbers]),
        (second, kinds[count:], constants[numbers:], tensors[count - numbers :]),
    )


def _parameters_of(name: str) -> dict[str, float]:
    if name not in PARAMETERS:
        raise NotImplementedError(f"lull: this needs a formula for '{name}' in lull/torch/plain.py")
    return PARAMETERS[name]


def _apply(z: Tensor, act: Arguments, channels: Sequence[int] | None = None) -> Tensor:
    """In f32 or wider. With `channels`, each parameter that is no single value takes that shape."""
    name, kinds, constants, tensors = act
    if THEN in name:
        first, second = halves(act)
        return _apply(_apply(z, first, channels), second, channels)
    z = z.to(torch.promote_types(z.dtype, torch.float32))
    numbers, others = iter(constants), iter(tensors)
    values: dict[str, Value] = {}
    for key, kind in zip([*_parameters_of(name), "seed"], kinds, strict=False):
        value = next(numbers) if kind == "c" else next(others)
        if kind == "t" and isinstance(value, Tensor):
            if value.numel() == 1 or channels is not None:
                value = value.reshape(() if value.numel() == 1 else channels)
            value = value.to(z.dtype)
        values[key] = value
    return FORMULAS[name](z, **values)


def _finish(z: Tensor, act: Arguments, channels: Sequence[int] | None = None) -> Tensor:
    return _apply(z, act, channels).to(z.dtype)


def _like(x: Tensor, *tensors: Tensor | None) -> list[Tensor | None]:
    return [tensor if tensor is None else tensor.to(x.dtype) for tensor in tensors]


def _along_images(x: Tensor) -> list[int]:
    return [-1] + [1] * (x.ndim - 2)


def activate(x: Tensor, act: Arguments) -> Tensor:
    return _finish(x, act)


def gate(a: Tensor, b: Tensor, act: Arguments) -> Tensor:
    return (_apply(a, act) * b).to(a.dtype)


def epilogue(pre_activations: Sequence[Tensor], act: Arguments) -> Tensor:
    """What follows one product, or the two of a gated operation."""
    first = pre_activations[0]
    y = _apply(first, act, [-1])
    return (y * pre_activations[1] if len(pre_activations) == 2 else y).to(first.dtype)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, act: Arguments) -> Tensor:
    return epilogue([F.linear(x, *_like(x, weight, bias))], act)


def gated_linear(
    x: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    gate_bias: Tensor | None,
    up_bias: Tensor | None,
    act: Arguments,
) -> Tensor:
    sides = _like(x, gate_weight, gate_bias), _like(x, up_weight, up_bias)
    return epilogue([F.linear(x, *side) for side in sides], act)


def layer_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    dimensions: int,
    eps: float,
    act: Arguments,
) -> Tensor:
    shape = x.shape[-dimensions:]
    return _finish(F.layer_norm(x, shape, *_like(x, weight, bias), eps), act, shape)


def rms_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    dimensions: int,
    eps: float,
    act: Arguments,
) -> Tensor:
    shape = x.shape[-dimensions:]
    z = F.rms_norm(x, shape, *_like(x, weight), eps)
    return _finish(z if bias is None else z + bias.to(z.dtype), act, shape)


def group_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int, eps: float, act: Arguments
) -> Tensor:
    return _finish(F.group_norm(x, groups, *_like(x, weight, bias), eps), act, _along_images(x))


def batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    eps: float,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    act: Arguments,
    momentum: float = 0.0,
) -> Tensor:
    """Unlike the operator, it moves the running statistics itself."""
    like = x if running_mean is None else running_mean
    affine = _like(like, weight, bias)
    z = F.batch_norm(x, running_mean, running_var, *affine, training, momentum, eps)
    return _finish(z, act, _along_images(x))


def softmax(x: Tensor, act: Arguments) -> Tensor:
    return _finish(x.softmax(-1), act, [-1])


OPERATIONS: dict[str, Callable[..., Tensor]] = {
    operation.__name__: operation
    for operation in (
        *(activate, gate, linear, gated_linear),
        *(layer_norm, rms_norm, group_norm, batch_norm, softmax),
    )
}
