"""Loads the operators, and says which kernels they were built with."""

import json
from pathlib import Path

import torch

_FOLDER = Path(__file__).parent
torch.ops.load_library(_FOLDER / "liblull_torch.so")

_KERNELS = json.loads((_FOLDER / "manifest.json").read_text())["kernels"]

DEVICES = frozenset("cuda" if kernel["target"] == "cuda" else "cpu" for kernel in _KERNELS)
DTYPES = (torch.float32, torch.bfloat16, torch.float16)

# Such as "linear.swish".
FUSIONS = frozenset(".".join(kernel["name"].split(".")[0:3:2]) for kernel in _KERNELS)

del _KERNELS


def set_caching(enabled: bool) -> None:
    """Whether Lull may keep packed weights and freed results, which trades memory for speed."""
    torch.ops.lull.set_caching(enabled)
