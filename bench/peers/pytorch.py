"""PyTorch, eager and compiled. Backward runs as plain tensor code, without autograd's overhead."""

import gc
from collections.abc import Callable

import torch
from torch._inductor import config, cpu_vec_isa

from .operations import Operation, Value, Values

Call = Callable[[], Values]


class Torch:
    sin = staticmethod(torch.sin)
    cos = staticmethod(torch.cos)
    silu = staticmethod(torch.nn.functional.silu)
    silu_backward = staticmethod(torch.ops.aten.silu_backward)

    def like(self, x: Value, other: Value) -> Value:
        """Parameters are f32, and promote a 16-bit result."""
        return x if x.dtype == other.dtype else x.to(other.dtype)

    def sum(self, x: Value, axes: list[int]) -> Value:
        return x.sum(axes) if axes else x

    def linear(self, x: Value, weight: Value, bias: Value | None) -> Value:
        return torch.nn.functional.linear(x, weight, bias)

    def matmul(self, a: Value, b: Value, transpose_a: bool, add: Value | None) -> Value:
        a = a.t() if transpose_a else a
        return a @ b if add is None else torch.addmm(add, a, b)


class PackingTorch(Torch):
    """Packs each weight for MKL on first use."""

    def __init__(self) -> None:
        self._packed: dict[int, Value] = {}

    def linear(self, x: Value, weight: Value, bias: Value | None) -> Value:
        if id(weight) not in self._packed:
            self._packed[id(weight)] = torch.ops.mkl._mkl_reorder_linear_weight(weight, len(x))
        return torch.ops.mkl._mkl_linear(x, self._packed[id(weight)], weight, bias, len(x))


class Layer(torch.nn.Module):
    """Holds the weights as parameters, which is what lets the compiler pack them."""

    def __init__(self, operation: Operation, weights: Values) -> None:
        super().__init__()
        self.operation = operation
        self.weights = torch.nn.ParameterDict(weights)

    def forward(self, given: Values) -> Values:
        return self.operation(Torch(), {**given, **dict(self.weights.items())})


def eager(operation: Operation, given: Values) -> Call:
    lib = Torch()
    return lambda: operation(lib, given)


def eager_packed(operation: Operation, given: Values) -> Call | None:
    if (
        given["x"].is_cuda
        or not operation.fixed_weights(given)
        or not torch.backends.mkl.is_available()
    ):
        return None
    lib = PackingTorch()
    return lambda: operation(lib, given)


def compiled(operation: Operation, given: Values) -> Call:
    if given["x"].is_cpu and not cpu_vec_isa.pick_vec_isa():
        raise RuntimeError(
            "torch.compile found no vector instruction set and would run scalar code"
        )
    weights = operation.fixed_weights(given)
    config.freezing = bool(weights)
    rest = {name: value for name, value in given.items() if name not in weights}
    layer = torch.compile(Layer(operation, weights).eval(), fullgraph=True, dynamic=False)
    return lambda: layer(rest)


def start_row(threads: int) -> None:
    torch.compiler.reset()
    gc.collect()  # compiled modules hold the last row's weights in cycles
    torch._dynamo.config.recompile_limit = 256  # one for each copy of the weights
    torch.set_grad_enabled(False)
    torch.set_num_threads(threads)
