"""Lull itself through lull.torch, as a user would call it. Backward goes through autograd."""

from collections.abc import Callable

import lull.torch as lt
import torch

from .operations import EPS, MOMENTUM, PARAMETERS, Operation, Value, Values
from .pytorch import Call


def activation(name: str, given: Values) -> lt.Activation:
    parameters = {key: given[key] for key in PARAMETERS if key in given}
    if name in ("hesitation", "random_sleep"):
        return lt.Hesitation(**parameters, phase=0.0 if name == "hesitation" else "random")
    return lt.Snake(**parameters) if name == "snake" else lt.Swish(**parameters)


def forward(operation: Operation, given: Values) -> Callable[[], Value]:
    op, x = operation.op, given["x"]
    if op in ("group_norm", "batch_norm"):
        given = given | {key: given[key].flatten() for key in PARAMETERS if key in given}
        x = x.movedim(-1, 1) if operation.is_transposed else x
    act = activation(operation.activation, given)
    if op == "activate":
        return lambda: act(x)
    weight, bias = given.get("weight"), given.get("bias")
    running = given.get("running_mean"), given.get("running_var")
    arguments = {
        "gate": [given.get("up")],
        "linear": [weight, bias],
        "gated_linear": [weight, given.get("weight_up")],
        "layer_norm": [x.shape[-1:], weight, bias, EPS],
        "rms_norm": [x.shape[-1:], weight, EPS],
        "group_norm": [operation.groups, weight, bias, EPS],
        "batch_norm": [*running, weight, bias, operation.phase != "forward", MOMENTUM, EPS],
        "softmax": [-1],
    }[op]
    function = getattr(lt, op)
    return lambda: function(x, *arguments, act=act)


def through_python(operation: Operation, given: Values) -> Call:
    if operation.op == "linear":
        given = {"bias": torch.zeros(len(given["weight"]))} | given
    operands = "x", "up", "weight", "weight_up", "bias"
    names = [name for name in (*operands, *operation.learnt) if name in given]
    given = given | {name: torch.nn.Parameter(given[name].clone()) for name in names}
    if operation.phase == "forward" and operation.op in ("linear", "gated_linear"):
        layers = {name: torch.nn.Linear(1, 1) for name in ("weight", "weight_up") if name in given}
        for name, layer in layers.items():  # as in C++, inference has packed weights
            layer.weight = given[name]
            lt.pack(layer, verbose=False)
    with torch.enable_grad():
        run = forward(operation, given)
    torch.set_grad_enabled(operation.phase != "forward")
    if operation.phase != "backward":
        if operation.is_transposed:
            return lambda: {"y": run().movedim(1, -1)}
        return lambda: {"y": run()}

    y, inputs = run(), [given[name] for name in names]
    dy = given["dy"].movedim(-1, 1) if operation.is_transposed else given["dy"]
    labels = ["d" + name for name in names]
    return lambda: dict(
        zip(labels, torch.autograd.grad(y, inputs, dy, retain_graph=True), strict=True)
    )
