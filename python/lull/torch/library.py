"""Loads the operators, says which kernels they were built with, and calls them."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from . import plain, plain_backward
from .torch_state import is_transforming

_FOLDER = Path(__file__).parent
torch.ops.load_library(_FOLDER / "liblull_torch.so")
plain_backward.register()

_KERNELS = json.loads((_FOLDER / "manifest.json").read_text())["kernels"]

DEVICES = frozenset("cuda" if kernel["target"] == "cuda" else "cpu" for kernel in _KERNELS)
DTYPES = (torch.float32, torch.bfloat16, torch.float16)

# Such as "linear.swish".
FUSIONS = frozenset(".".join(kernel["name"].split(".")[0:3:2]) for kernel in _KERNELS)

del _KERNELS

_HIGHEST_RANK = 6  # of an input whose dimensions all matter to its parameters

OPERATORS = {op: getattr(torch.ops.lull, op).default for op in plain.OPERATIONS}


def needs_plain(x: Tensor) -> bool:
    """Whether a call on `x` is one that the kernels cannot serve."""
    if x.dtype is torch.float64 or is_transforming():
        return True
    return not (x.is_cpu or x.is_meta or x.device.type in DEVICES)


def run(op: str, act: plain.Arguments, *operands: Any) -> Tensor:
    if needs_plain(operands[0]) or (act[3] and operands[0].ndim > _HIGHEST_RANK):
        return plain.OPERATIONS[op](*operands, act)
    return OPERATORS[op](*operands, *act)


def set_caching(enabled: bool) -> None:
    """Whether Lull may keep freed results for later ones, which trades memory for speed."""
    torch.ops.lull.set_caching(enabled)
