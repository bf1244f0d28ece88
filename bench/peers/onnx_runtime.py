"""ONNX Runtime, with outputs bound ahead of time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from .operations import EPS, MOMENTUM, NORMS, Operation, Value, Values
from .pytorch import Call, Torch

TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float16: TensorProto.FLOAT16,
}


@dataclass(frozen=True)
class Edge:
    graph: "Graph"
    name: str

    def __add__(self, other: Value) -> "Edge":
        return self.graph.node("Add", self, other)

    def __sub__(self, other: Value) -> "Edge":
        return self.graph.node("Sub", self, other)

    def __mul__(self, other: Value) -> "Edge":
        return self.graph.node("Mul", self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Value) -> "Edge":
        return self.graph.node("Div", self, other)

    def __rtruediv__(self, other: Value) -> "Edge":
        return self.graph.node("Div", other, self)


class Graph:
    """Records the primitives as ONNX nodes."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any) -> Edge:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return Edge(self, name)

    def node(self, kind: str, *inputs: Value, **attributes: Any) -> Edge:
        edges = [
            self.constant(np.array(x, np.float32)) if isinstance(x, float) else x
            for x in inputs
            if x is not None
        ]
        name = f"node{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(kind, [edge.name for edge in edges], [name], **attributes)
        )
        return Edge(self, name)

    def cast(self, x: Edge, source: torch.dtype, to: torch.dtype) -> Edge:
        return x if source == to else self.node("Cast", x, to=TYPES[to])

    def sin(self, x: Value) -> Value:
        return self.node("Sin", x)

    def cos(self, x: Value) -> Value:
        return self.node("Cos", x)

    def sigmoid(self, x: Value) -> Value:
        return self.node("Sigmoid", x)

    def silu(self, x: Value) -> Value:
        return x * self.sigmoid(x)  # the optimiser fuses this pattern

    def silu_backward(self, dy: Value, x: Value) -> Value:
        sigmoid = self.sigmoid(x)
        y = x * sigmoid
        return dy * (sigmoid + y - y * sigmoid)

    def like(self, x: Value, other: Value) -> Value:
        return x

    def sum(self, x: Value, axes: list[int]) -> Value:
        return self.node(
            "ReduceSum",
            x,
            self.constant(np.array(axes, np.int64)),
            keepdims=0,
            noop_with_empty_axes=1,
        )

    def linear(self, x: Value, weight: Value, bias: Value | None) -> Value:
        return self.node("Gemm", x, weight, bias, transB=1)

    def matmul(self, a: Value, b: Value, transpose_a: bool, add: Value | None) -> Value:
        return self.node("Gemm", a, b, add, transA=int(transpose_a))

    def permute(self, x: Value, order: list[int]) -> Value:
        return self.node("Transpose", x, perm=order)

    def normalize(self, operation: Operation, x: Value, given: Values) -> Value:
        affine = given.get("weight"), given.get("bias")
        match operation.op:
            case "layer_norm":
                return self.node("LayerNormalization", x, *affine, epsilon=EPS)
            case "rms_norm":
                return self.node("RMSNormalization", x, *affine, epsilon=EPS)
            case "group_norm":
                return self._group_norm(operation, x, given)
            case "batch_norm":
                running = given["running_mean"], given["running_var"]
                trains = operation.phase == "training"
                z = self.node(
                    "BatchNormalization",
                    x,
                    *affine,
                    *running,
                    epsilon=EPS,
                    momentum=1 - MOMENTUM,
                    training_mode=int(trains),
                )
                self.nodes[-1].output.extend(["new_mean", "new_var"] if trains else [])
                return z
        return self.node("Softmax", x)

    def _group_norm(self, operation: Operation, x: Value, given: Values) -> Value:
        """As exporters write it. GroupNormalization has no kernel, and expands into many nodes."""

        def reshaped(value: Value, shape: list[int]) -> Edge:
            return self.node("Reshape", value, self.constant(np.array(shape, np.int64)))

        ones = np.ones(operation.groups, np.float32)
        grouped = reshaped(x, [0, operation.groups, -1])
        normal = self.node(
            "InstanceNormalization",
            grouped,
            self.constant(ones),
            self.constant(0 * ones),
            epsilon=EPS,
        )
        column = [-1] + [1] * (len(operation.shape) - 2)
        return reshaped(normal, operation.shape) * reshaped(given["weight"], column) + reshaped(
            given["bias"], column
        )

    def normalize_backward(
        self, operation: Operation, x: Value, dz: Value, given: Values
    ) -> Values:
        raise NotImplementedError("ONNX has no gradients of norms")


def session(operation: Operation, given: Values) -> Call | None:
    """On a CPU it computes in f32, so 16-bit tensors are cast at the graph's edges."""
    if given["x"].is_cuda or (operation.op in NORMS and operation.phase == "backward"):
        return None
    graph = Graph()
    fixed = {
        name: graph.constant(value.float().contiguous().numpy())
        for name, value in operation.fixed_weights(given).items()
    }
    inputs = {name: value.contiguous() for name, value in given.items() if name not in fixed}
    edges = {
        name: graph.cast(Edge(graph, name), x.dtype, torch.float32) for name, x in inputs.items()
    }
    outputs = {
        name: torch.empty(x.shape, dtype=x.dtype) for name, x in operation(Torch(), given).items()
    }
    results = {
        name: graph.cast(edge, torch.float32, outputs[name].dtype).name
        for name, edge in operation(graph, edges | fixed).items()
    }
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "row",
            [
                helper.make_tensor_value_info(name, TYPES[x.dtype], x.shape)
                for name, x in inputs.items()
            ],
            [
                helper.make_tensor_value_info(results[name], TYPES[x.dtype], None)
                for name, x in outputs.items()
            ],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", 23)],
        ir_version=11,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    runner = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )

    binding = runner.io_binding()
    for name, x in inputs.items():
        binding.bind_input(name, "cpu", 0, TYPES[x.dtype], x.shape, x.data_ptr())
    for name, x in outputs.items():
        binding.bind_output(results[name], "cpu", 0, TYPES[x.dtype], x.shape, x.data_ptr())

    def call(_bound: Values = inputs) -> Values:  # the binding holds only their addresses
        runner.run_with_iobinding(binding)
        return outputs

    return call
