"""PyTorch, eager and compiled. Backward runs as plain tensor code, without autograd's overhead."""

import gc
from collections.abc import Callable

import torch
from torch._inductor import config, cpu_vec_isa

from .operations import EPS, MOMENTUM, NORMS, Operation, Value, Values

Call = Callable[[], Values]


MULTIPLIES_HALVES = torch.ops.mkldnn._is_mkldnn_fp16_supported()


def is_slow_half(x: Value) -> bool:
    """Without f16 arithmetic, PyTorch multiplies far faster if it is told to convert first."""
    return bool(x.dtype == torch.float16 and x.is_cpu and not MULTIPLIES_HALVES)


def as_floats(*values: Value | None) -> list[Value]:
    return [None if x is None else x.float() for x in values]


class Torch:
    sin = staticmethod(torch.sin)
    cos = staticmethod(torch.cos)
    sigmoid = staticmethod(torch.sigmoid)
    silu = staticmethod(torch.nn.functional.silu)
    silu_backward = staticmethod(torch.ops.aten.silu_backward)

    def like(self, x: Value, other: Value) -> Value:
        """Parameters are f32, and promote a 16-bit result."""
        return x if x.dtype == other.dtype else x.to(other.dtype)

    def sum(self, x: Value, axes: list[int]) -> Value:
        return x.sum(axes) if axes else x

    def linear(self, x: Value, weight: Value, bias: Value | None) -> Value:
        if len(x) > 1 and is_slow_half(x):
            return self.linear(*as_floats(x, weight, bias)).half()
        return torch.nn.functional.linear(x, weight, bias)

    def matmul(self, a: Value, b: Value, transpose_a: bool, add: Value | None) -> Value:
        if is_slow_half(a):
            a, b, add = as_floats(a, b, add)
            return self.matmul(a, b, transpose_a, add).half()
        a = a.t() if transpose_a else a
        return a @ b if add is None else torch.addmm(add, a, b)

    def permute(self, x: Value, order: list[int]) -> Value:
        return x.permute(order)

    def normalize(self, operation: Operation, x: Value, given: Values) -> Value:
        functional = torch.nn.functional
        weight, bias = given.get("weight"), given.get("bias")
        match operation.op:
            case "layer_norm":
                return functional.layer_norm(x, x.shape[-1:], weight, bias, EPS)
            case "rms_norm":
                return functional.rms_norm(x, x.shape[-1:], weight, EPS)
            case "group_norm":
                return functional.group_norm(x, operation.groups, weight, bias, EPS)
            case "batch_norm":
                running = given.get("running_mean"), given.get("running_var")
                return functional.batch_norm(
                    x, *running, weight, bias, operation.phase != "forward", MOMENTUM, EPS
                )
        return x.softmax(-1)

    def normalize_backward(
        self, operation: Operation, x: Value, dz: Value, given: Values
    ) -> Values:
        aten, wanted = torch.ops.aten, [True] * 3
        weight, rstd = given.get("weight"), given["scale"]
        mean: Value = given.get("center")
        rows = (*x.shape[:-1], 1)
        match operation.op:
            case "layer_norm":
                found = aten.native_layer_norm_backward(
                    dz,
                    x,
                    x.shape[-1:],
                    mean.view(rows),
                    rstd.view(rows),
                    weight,
                    given["bias"],
                    wanted,
                )
            case "rms_norm":  # it has no kernel of its own on a CPU
                normal, direct = x * rstd.view(rows), dz * weight * rstd.view(rows)
                found = (
                    self.like(direct - normal * (direct * normal).mean(-1, keepdim=True), x),
                    self.sum(dz * normal, operation.other_axes),
                )
            case "group_norm":
                sizes = len(x), x.shape[1], x[0, 0].numel(), operation.groups
                found = aten.native_group_norm_backward(
                    dz, x, mean.view(len(x), -1), rstd.view(len(x), -1), weight, *sizes, wanted
                )
            case "batch_norm":
                found = aten.native_batch_norm_backward(
                    dz, x, weight, None, None, mean, rstd, True, EPS, wanted
                )
            case _:
                found = (aten._softmax_backward_data(dz, given["saved"], -1, x.dtype),)
        return dict(zip(("dx", "dweight", "dbias"), found, strict=False))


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
        or given["x"].dtype != torch.float32
        or operation.op in NORMS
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


def dropout(phase: str, given: Values) -> dict[str, Call]:
    """What random sleep stands in for. Backward reads the mask that forward stored."""
    rate = 0.1
    if phase == "backward":
        _, mask = torch.native_dropout(given["x"], rate, True)
        function, arguments = (
            torch.ops.aten.native_dropout_backward,
            (given["dy"], mask, 1 / (1 - rate)),
        )
    else:
        function, arguments = torch.native_dropout, (given["x"], rate, True)
    config.freezing = False
    fused = torch.compile(lambda *operands: function(*operands), fullgraph=True, dynamic=False)
    return {"dropout": lambda: function(*arguments), "compiled dropout": lambda: fused(*arguments)}


def start_row(threads: int) -> None:
    torch.compiler.reset()
    gc.collect()  # compiled modules hold the last row's weights in cycles
    torch._dynamo.config.recompile_limit = 256  # one for each copy of the weights
    torch.set_grad_enabled(False)
    torch.set_num_threads(threads)
