"""Runs the node tests of the installed onnx package through Lull. Usage: node_tests.py ADAPTER"""

import ctypes
import importlib
import sys
import unittest

import numpy as np
from onnx import helper
from onnx.backend.test.case import node as cases

ADAPTER = ctypes.CDLL(sys.argv.pop(1))

OUTSIDE = {
    "test_gemm_default_matrix_bias": "a bias has one value for each output, not for each element",
    "test_gemm_high_rank_transpose": "its bias differs from one matrix of the batch to the next",
}


class Array(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("shape", ctypes.c_void_p),
        ("rank", ctypes.c_size_t),
        ("dtype", ctypes.c_uint8),
    )


def call(name, *operands):
    def convert(operand):
        if isinstance(operand, np.ndarray):
            assert operand.flags.c_contiguous
            shapes.append(np.array(operand.shape, np.int64))
            return Array(
                operand.ctypes.data,
                shapes[-1].ctypes.data,
                operand.ndim,
                {"float32": 0, "float16": 2}[operand.dtype.name],
            )
        if isinstance(operand, float):
            return ctypes.c_float(operand)
        return Array() if operand is None else operand

    shapes = []
    function = getattr(ADAPTER, name)
    function.restype = ctypes.c_char_p
    if message := function(*map(convert, operands)):
        raise RuntimeError(message.decode())


def blank(shape, dtype=np.float32):
    return np.full(shape, np.nan, dtype)


def swish(x, *, alpha=1.0):
    call("swish", x, alpha, y := blank(x.shape))
    return [y]


def layer_norm(x, weight, bias=None, *, axis=-1, epsilon=1e-5):
    dimensions = x.ndim - axis % x.ndim
    kept = x.shape[:-dimensions] + (1,) * dimensions
    results = blank(x.shape), blank(kept), blank(kept)
    call("layer_norm", x, weight, bias, epsilon, dimensions, *results)
    return results


def rms_norm(x, weight, *, axis=-1, epsilon=1e-5):
    call("rms_norm", x, weight, epsilon, x.ndim - axis % x.ndim, y := blank(x.shape))
    return [y]


def group_norm(x, weight, bias, *, num_groups=None, epsilon=1e-5):
    """Lull's weight and bias are f32 whatever x is."""
    weight, bias, y = weight.astype(np.float32), bias.astype(np.float32), blank(x.shape, x.dtype)
    call("group_norm", x, num_groups or x.shape[1], weight, bias, epsilon, y)
    return [y]


def batch_norm(x, weight, bias, mean, variance, *, epsilon=1e-5, momentum=0.9, training_mode=0):
    """ONNX's momentum is the share that stays, and its running variance is the biased one."""
    count = x.size / x.shape[1]
    unbiased = np.float32(count / (count - 1) if training_mode else 1)
    mean, variance, y = mean.copy(), variance * unbiased, blank(x.shape)
    call("batch_norm", x, weight, bias, mean, variance, training_mode, 1 - momentum, epsilon, y)
    return [y, mean, variance / unbiased]


def softmax(x, *, axis=-1):
    """Lull's runs over the last dimension."""
    x = np.ascontiguousarray(np.moveaxis(x, axis, -1))
    call("softmax", x, y := blank(x.shape))
    return [np.moveaxis(y, -1, axis)]


def gemm(a, b, c=None, *, alpha=1.0, beta=1.0, transA=0, transB=0):
    """The two factors go into the weight and the bias."""
    x = np.ascontiguousarray(a.swapaxes(-1, -2) if transA else a)
    outputs = b.shape[0 if transB else 1]
    bias = None if c is None else np.broadcast_to(c, (1, outputs))[0] * np.float32(beta)
    call("linear", x, b * np.float32(alpha), transB, bias, y := blank((*x.shape[:-1], outputs)))
    return [y]


# For each operator: its module of cases, and how Lull computes it.
OPERATORS = {
    "Swish": ("swish", swish),
    "LayerNormalization": ("layernormalization", layer_norm),
    "RMSNormalization": ("rmsnormalization", rms_norm),
    "GroupNormalization": ("groupnormalization", group_norm),
    "InstanceNormalization": ("instance_normalization", group_norm),
    "BatchNormalization": ("batch_normalization", batch_norm),
    "Softmax": ("softmax", softmax),
    "Gemm": ("gemm", gemm),
}


class NodeTests(unittest.TestCase):
    def test_every_case_of_the_operators(self):
        # Importing a module makes its cases. The public loader would make every operator's.
        for module, _ in OPERATORS.values():
            importlib.import_module(f"{cases.__name__}.{module}")
        # The "expanded" copies spell an operator out in others.
        chosen = [case for case in cases._NodeTestCases if "_expanded" not in case.name]
        self.assertEqual({case.model.graph.node[0].op_type for case in chosen}, set(OPERATORS))
        self.assertLessEqual(set(OUTSIDE), {case.name for case in chosen})

        for case in chosen:
            with self.subTest(case.name):
                if case.name in OUTSIDE:
                    self.skipTest(OUTSIDE[case.name])
                self.check(case)
        print(f"ran {len(chosen) - len(OUTSIDE)} of {len(chosen)} cases")

    def check(self, case):
        (node,) = case.model.graph.node
        attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        for inputs, outputs in case.data_sets:
            results = OPERATORS[node.op_type][1](*inputs, **attributes)
            for got, expected in zip(results[: len(outputs)], outputs, strict=True):
                np.testing.assert_allclose(got, expected, case.rtol, case.atol, strict=True)


unittest.main(verbosity=2)
