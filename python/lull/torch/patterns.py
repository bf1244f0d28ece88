"""Finds, in a graph that PyTorch captured, the calls that Lull runs as one, and replaces them.

    act(layer(x))                    a Linear or a norm, whose result nothing else reads
    act(linear(x)) * linear(x)

It knows nothing of modules or of how the graph was captured, so any backend can call it.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, fx, nn
from torch._subclasses.fake_tensor import FakeTensor

from . import functional
from .activations import SILU
from .library import DEVICES, DTYPES, FUSIONS, OPERATORS
from .packed_weight import PackedWeight, is_packed
from .plain import THEN, Arguments
from .report import Finding

LAYER_FUNCTIONS = {"linear", "layer_norm", "rms_norm", "group_norm", "batch_norm"}
_PRODUCTS = functional.linear, functional.gated_linear

_QUERIES = {
    *("size", "dim", "numel", "getattr", "getitem", "eq", "ne"),
    "_are_functorch_transforms_active",
}

# Calls that change no tensor and no mode, so that a layer's work may move past them.
_ARGUMENT_CALLS = _QUERIES | {"view", "expand", "randint"}
_HARMLESS_CALLS = _ARGUMENT_CALLS | {
    *("linear", "layer_norm", "rms_norm", "group_norm", "silu", "activate", "dropout", "matmul"),
    *("add", "sub", "mul", "div", "truediv", "neg", "exp", "pow", "sigmoid", "_weight_norm"),
    *("t", "transpose", "permute", "reshape", "chunk", "split", "to", "float", "clone", "detach"),
}


class Unfit(Exception):
    """A match has to run as it was written. The message says why."""


class Layer(NamedTuple):
    node: fx.Node
    op: str
    arguments: dict[str, Any]  # by the names that lull.torch's function has for them


def fuse_graph(graph: fx.Graph) -> list[Finding]:
    """Changes `graph`, and returns a finding for each activation that follows a layer."""
    _drop_unused_queries(graph)
    findings = []
    for node in list(graph.nodes):
        act = _activation(node)
        layer = act and _layer(_first_argument(node))
        if act is None or not layer:
            continue
        place = f"{_name(node)} after {_name(layer.node)}"
        try:
            _check_layer(layer, node)
            _check_activation(act, layer)
            if gated := _gated(layer, node, act):
                place += f", times {_name(gated[0].node)}"
                _replace_gated(layer, node, act, *gated)
            else:
                _check_between([layer.node, node], layer.arguments.get("training", False))
                _replace(
                    [layer.node, node], getattr(functional, layer.op), **layer.arguments, act=act
                )
        except Unfit as reason:
            findings.append(Finding(place, str(reason)))
        else:
            findings.append(Finding(place))
    return findings


def _drop_unused_queries(graph: fx.Graph) -> None:
    """A size or a device that only decided a branch stays in the graph, and looks like a reader."""
    for node in reversed(graph.nodes):
        is_query = _called(node) in _QUERIES and not isinstance(_example(node), Tensor)
        if is_query and not node.users:
            graph.erase_node(node)


def _called(node: Any) -> str | None:
    """The name of the PyTorch function or method, or of Lull's operator, that the node calls."""
    if not isinstance(node, fx.Node) or node.op not in ("call_function", "call_method"):
        return None
    target = node.target
    if isinstance(target, str):
        return target
    if target in (OPERATORS["activate"], OPERATORS["linear"]):
        return str(target.overloadpacket.__name__)
    if inspect.isfunction(target):  # a patch may have taken the name and the place of the original
        return target.__code__.co_name if target.__code__.co_filename == F.__file__ else None
    return target.__name__ if inspect.isbuiltin(target) else None


def _first_argument(node: fx.Node) -> Any:
    return node.args[0] if node.args else node.kwargs.get("input")


def _example(node: Any) -> Any:
    """The fake tensor, or other value, that the node had while it was captured."""
    return node.meta.get("example_value") if isinstance(node, fx.Node) else None


def _activation(node: fx.Node) -> Arguments | None:
    if node.op != "call_function" or _called(node) not in ("silu", "silu_", "activate"):
        return None
    if _called(node) != "activate":
        return None if "out" in node.kwargs else SILU
    name, kinds, constants, tensors = node.args[1:]
    return name, kinds, list(constants), list(tensors)


def _layer(node: Any) -> Layer | None:
    op = _called(node)
    if op is None or op not in LAYER_FUNCTIONS or node.op != "call_function":
        return None
    args = node.args
    if node.target is OPERATORS["linear"]:  # lull.torch.linear, or F.linear on a packed weight
        if args[3] != "identity":
            return None
        args = args[:3]
    elif op in ("layer_norm", "group_norm", "batch_norm") and inspect.isbuiltin(node.target):
        return None  # torch.batch_norm and the like take other arguments
    try:
        bound = inspect.signature(getattr(functional, op)).bind(*args, **node.kwargs)
    except TypeError:
        return None
    bound.apply_defaults()
    del bound.arguments["act"]
    return Layer(node, op, dict(bound.arguments))


def _check_layer(layer: Layer, reader: fx.Node) -> None:
    if list(layer.node.users) != [reader]:
        raise Unfit("something else reads the layer's result")
    result = _example(layer.node)
    for name, value in layer.arguments.items():
        if isinstance(_example(value), Tensor):
            _check_tensor(name, _example(value))
    x, weight, bias = (_example(layer.arguments.get(key)) for key in ("input", "weight", "bias"))
    eps = layer.arguments.get("eps")
    if isinstance(eps, fx.Node) or (eps or 0) < 0 or x.ndim == 0 or x.numel() == 0:
        raise Unfit("its input is empty, or its eps is no number of 0 or more")
    if layer.op == "linear" and not (weight.ndim == 2 and (bias is None or bias.ndim == 1)):
        raise Unfit("its weight or bias has an unusual shape")
    if layer.op == "linear" and bias is not None and bias.shape[0] != weight.shape[0]:
        raise Unfit("its bias is broadcast")
    if layer.op == "rms_norm" and weight is not None and weight.dtype != result.dtype:
        raise Unfit("its weight has another type than its result")


def _check_tensor(name: str, tensor: Tensor) -> None:
    kind = getattr(tensor, "pytype", None) or type(tensor)
    if kind not in (Tensor, nn.Parameter, FakeTensor, PackedWeight):
        raise Unfit(f"its {name} is a {kind.__name__}")
    if tensor.dtype not in DTYPES and tensor.dtype is not torch.uint8:  # a packed weight's handle
        raise Unfit(f"its {name} is {tensor.dtype}")
    if tensor.device.type not in DEVICES:
        raise Unfit(f"this build has no kernels for {tensor.device.type}")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise Unfit(f"its {name} is not dense")


def _check_activation(act: Arguments, layer: Layer) -> None:
    if f"{layer.op}.{act[0].split(THEN)[0]}" not in FUSIONS:
        raise Unfit(f"this build has no kernels for {layer.op} with {act[0]}")
    rank = _example(layer.node).ndim
    axis = 1 - rank if layer.op in ("group_norm", "batch_norm") else -1
    has_one_axis = len(layer.arguments.get("normalized_shape", [1])) == 1
    for values in map(_example, act[3]):
        varying = [at for at in range(-values.ndim, 0) if values.shape[at] != 1]
        if varying and not (varying == [axis] and has_one_axis):
            raise Unfit("the activation's parameters do not run along the layer's channels")


def _check_between(nodes: list[fx.Node], updates_statistics: bool = False) -> None:
    """The fused call takes the last one's place, so what the others read has to stay as it is."""
    allowed = _ARGUMENT_CALLS if updates_statistics else _HARMLESS_CALLS
    node, last = min(nodes), max(nodes)
    while (node := node.next) is not last:
        if node in nodes or node.op in ("placeholder", "get_attr"):
            continue
        if _called(node) not in allowed or _writes(node):
            raise Unfit(f"{_name(node)} comes between them")


def _writes(node: fx.Node) -> bool:
    arguments = dict(node.kwargs)
    if inspect.isfunction(node.target):
        arguments = inspect.signature(node.target).bind(*node.args, **node.kwargs).arguments
    return bool(arguments.get("inplace")) or "out" in arguments


def _gated(gate: Layer, activated: fx.Node, act: Arguments) -> tuple[Layer, fx.Node] | None:
    """The other Linear and the multiplication, if they complete a gated product."""
    if gate.op != "linear" or len(activated.users) != 1:
        return None
    (product,) = activated.users
    if _called(product) != "mul" or len(product.args) != 2 or product.kwargs:
        return None
    up = _layer(product.args[product.args[0] is activated])
    if up is None or up.op != "linear" or up.arguments["input"] is not gate.arguments["input"]:
        return None
    try:
        _check_layer(up, product)
        _check_between([gate.node, up.node, activated, product])
    except Unfit:
        return None
    first, second = (_example(side.arguments["weight"]) for side in (gate, up))
    is_alike = first.shape == second.shape and first.dtype == second.dtype
    is_alike &= is_packed(first) == is_packed(second)
    return (up, product) if is_alike and f"gated_linear.{act[0]}" in FUSIONS else None


def _replace_gated(
    gate: Layer, activated: fx.Node, act: Arguments, up: Layer, product: fx.Node
) -> None:
    operands = {
        f"{name}_{kind}": side.arguments[kind]
        for name, side in (("gate", gate), ("up", up))
        for kind in ("weight", "bias")
    }
    nodes = [gate.node, up.node, activated, product]
    _replace(nodes, functional.gated_linear, input=gate.arguments["input"], **operands, act=act)


def _replace(nodes: list[fx.Node], function: Callable[..., Tensor], **arguments: Any) -> None:
    """The last of `nodes` gives the result."""
    graph, last = nodes[0].graph, nodes[-1]
    with graph.inserting_before(last):
        name, kinds, constants, tensors = arguments["act"]
        tensors = [
            graph.call_method("flatten", (values,)) if _example(values).ndim > 1 else values
            for values in tensors
        ]
        arguments["act"] = name, kinds, constants, tensors
        for key in _copied(function, arguments, _example(last)):
            order = torch.contiguous_format if function in _PRODUCTS else torch.preserve_format
            arguments[key] = graph.call_method("clone", (arguments[key],), {"memory_format": order})
        fused = graph.call_function(function, kwargs=arguments)
    fused.meta = dict(last.meta)
    last.replace_all_uses_with(fused)
    for node in sorted(nodes, reverse=True):
        graph.erase_node(node)


def _copied(
    function: Callable[..., Tensor], arguments: dict[str, Any], result: Tensor
) -> list[str]:
    """What Lull saves for backward and PyTorch does not. The model is free to overwrite those."""
    if not result.requires_grad:
        return []
    x, keys = _example(arguments["input"]), []
    if function in (functional.group_norm, functional.batch_norm):
        keys = ["bias"]
    elif function is functional.rms_norm and not x.requires_grad:
        keys = ["input", "weight"]
    elif function is functional.rms_norm:  # PyTorch saves a copy in f32
        keys = ["input"] if x.dtype is not torch.float32 and x.is_cpu else []
    elif function in _PRODUCTS and x.ndim > 2 and not x.is_contiguous():
        keys = ["input"]
    return [key for key in keys if arguments[key] is not None]


def _name(node: fx.Node) -> str:
    """That of the innermost module that made the call, or else the function's."""
    for path, _ in reversed(node.meta.get("nn_module_stack", {}).values()):
        inside = re.sub(r"L\['\w+'\](\[\d+\])?", "", path)  # without the variable that it starts at
        if parts := [part for part in re.findall(r"\w+", inside) if part not in _NOT_NAMES]:
            return ".".join(parts)
    return _called(node) or node.name


_NOT_NAMES = {"_modules", "getattr"}
