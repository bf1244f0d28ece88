"""The benchmarked operations, written once for any library that offers `Primitives`."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

Value = Any  # a library's tensor, with the arithmetic operators
Values = dict[str, Value]
TWO_PI = 2 * math.pi
EPS = 1e-5
MOMENTUM = 0.25
PARAMETERS = ("alpha", "beta", "a", "b")
ACTIVATIONS = ("swish", "hesitation", "snake")  # those with formulas here
NORMS = ("layer_norm", "rms_norm", "group_norm", "batch_norm", "softmax")


class Primitives(Protocol):
    def sin(self, x: Value) -> Value: ...
    def cos(self, x: Value) -> Value: ...
    def sigmoid(self, x: Value) -> Value: ...
    def silu(self, x: Value) -> Value: ...
    def silu_backward(self, dy: Value, x: Value) -> Value: ...
    def like(self, x: Value, other: Value) -> Value: ...
    def sum(self, x: Value, axes: list[int]) -> Value: ...
    def linear(self, x: Value, weight: Value, bias: Value | None) -> Value: ...
    def matmul(self, a: Value, b: Value, transpose_a: bool, add: Value | None) -> Value: ...
    def permute(self, x: Value, order: list[int]) -> Value: ...
    def normalize(self, operation: "Operation", x: Value, given: Values) -> Value: ...
    def normalize_backward(
        self, operation: "Operation", x: Value, dz: Value, given: Values
    ) -> Values: ...


@dataclass(frozen=True)
class Operation:
    """Operands and results have the names that lull-bench gives them."""

    op: str
    phase: str
    activation: str
    other_axes: list[int]  # of the activation's input: all but the channels
    shape: list[int]  # of x, with the channels of an image second
    groups: int
    is_transposed: bool  # x is an image with its channels last
    is_packed: bool  # so peers may prepare their weights too
    learnt: dict[str, list[int]]  # parameters with a gradient, and the axes that it sums

    def pre_activation(self, lib: Primitives, given: Values) -> Value:
        """A norm's. Peers save it for their backward passes, where Lull recomputes it."""
        return self._restored(lib, lib.normalize(self, self._logical(lib, given["x"]), given))

    def _logical(self, lib: Primitives, x: Value) -> Value:
        last = len(self.shape) - 1
        return lib.permute(x, [0, last, *range(1, last)]) if self.is_transposed else x

    def _restored(self, lib: Primitives, x: Value) -> Value:
        return lib.permute(x, [0, *range(2, len(self.shape)), 1]) if self.is_transposed else x

    def __call__(self, lib: Primitives, given: Values) -> Values:
        return self._backward(lib, given) if self.phase == "backward" else self._forward(lib, given)

    def fixed_weights(self, given: Values) -> Values:
        """Those that a peer may pack ahead of time, as Lull does for inference."""
        is_inference = self.phase == "forward" and self.is_packed
        return {
            name: given[name]
            for name in given
            if is_inference and name.startswith(("weight", "bias", "running"))
        }

    def _value(self, lib: Primitives, x: Value, given: Values) -> Value:
        alpha, beta, a, b = (given.get(name, 1.0) for name in PARAMETERS)
        if self.activation == "swish":
            return x * lib.sigmoid(x * beta) if "beta" in given else lib.silu(x)
        if self.activation == "snake":
            sine = lib.sin(a * x)
            return x + sine * sine * (1.0 / b)
        omega = beta * TWO_PI
        return x + alpha / omega * lib.sin(omega * x)

    def _gradients(
        self, lib: Primitives, x: Value, dy: Value, given: Values
    ) -> tuple[Value, Values]:
        """dx, and the terms of the learnt parameters' gradients."""
        alpha, beta, a, b = (given.get(name, 1.0) for name in PARAMETERS)
        if self.activation == "swish":
            if "beta" not in given and not self.learnt:
                return lib.silu_backward(dy, x), {}
            s = lib.sigmoid(x * beta)
            bend = dy * x * (s - s * s)
            return dy * s + bend * beta, {"beta": bend * x} if self.learnt else {}
        if self.activation == "snake":
            inverse = 1.0 / b
            sine = lib.sin(a * x)
            swing = dy * sine * lib.cos(a * x) * (inverse * 2.0)
            if not self.learnt:
                return dy + swing * a, {}
            terms = {"a": swing * x, "b": dy * sine * sine * (inverse * inverse * -1.0)}
            return dy + swing * a, terms
        theta = x * (beta * TWO_PI)
        cosine, terms = lib.cos(theta), {}
        if self.learnt:
            d = lib.sin(theta) * (1.0 / (beta * TWO_PI))
            terms = {"alpha": dy * d, "beta": dy * (x * cosine - d) * (alpha / beta)}
        return dy * (alpha * cosine + 1.0), terms

    def _forward(self, lib: Primitives, given: Values) -> Values:
        z, up = given["x"], given.get("up")
        saved = {}
        if self.op in NORMS:
            z = self.pre_activation(lib, given)
        elif "weight" in given:
            z = saved["saved"] = lib.linear(given["x"], given["weight"], given.get("bias"))
        if "weight_up" in given:
            up = saved["saved_up"] = lib.linear(given["x"], given["weight_up"], None)
        y = self._value(lib, z, given)
        y = lib.like(y if up is None else y * up, z)
        return {"y": y, **(saved if self.phase == "training" else {})}

    def _backward(self, lib: Primitives, given: Values) -> Values:
        x, dy = given["x"], given["dy"]
        z, up = given.get("saved", x), given.get("saved_up", given.get("up"))
        dz, terms = self._gradients(lib, z, dy if up is None else dy * up, given)
        results = {"d" + name: lib.sum(term, self.learnt[name]) for name, term in terms.items()}
        dz = lib.like(dz, z)
        dup = None if up is None else lib.like(dy * self._value(lib, z, given), z)
        if self.op in NORMS:
            results |= lib.normalize_backward(
                self, self._logical(lib, x), self._logical(lib, dz), given
            )
            return {**results, "dx": self._restored(lib, results["dx"])}
        if "weight" not in given:
            return {**results, "dx": dz, **({} if dup is None else {"dup": dup})}

        results["dx"] = lib.matmul(dz, given["weight"], False, None)
        results["dweight"] = lib.matmul(dz, x, True, None)
        if dup is None:
            results["dbias"] = lib.sum(dz, [0])
        else:
            results["dx"] = lib.matmul(dup, given["weight_up"], False, results["dx"])
            results["dweight_up"] = lib.matmul(dup, x, True, None)
        return results
