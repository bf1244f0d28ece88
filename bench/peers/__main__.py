"""Answers lull-bench: one JSON line on stdout for each on stdin."""

import itertools
import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

import onnxruntime
import torch

from . import onnx_runtime, pytorch
from .operations import Operation, Values

PEERS = {
    "eager": pytorch.eager,
    "eager packed": pytorch.eager_packed,
    "torch.compile": pytorch.compiled,
    "ONNX Runtime": onnx_runtime.session,
}
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
PARAMETERS = ("alpha", "beta", "a", "b")


def load(files: dict[str, Any]) -> Values:
    def read(file: str, shape: list[int], dtype: str) -> torch.Tensor:
        return torch.from_file(file, size=torch.Size(shape).numel(), dtype=DTYPES[dtype]).view(shape).clone()

    return {name: read(**description) for name, description in files.items()}


def check(peer: str, got: Values, expected: Values, tolerance: float) -> None:
    for name, value in expected.items():
        error = torch.dist(got[name].flatten().float(), value.flatten().float()) / value.float().norm()
        if not error < tolerance:
            raise RuntimeError(f"{peer}'s {name} differs from Lull's by {error:.2g} of its norm")


def open_row(request: dict[str, Any]) -> dict[str, Iterator[pytorch.Call]]:
    """Each peer's calls, checked, cycling through the copies of the weights."""
    pytorch.start_row(request["threads"])
    given, expected = load(request["inputs"]), load(request["outputs"])
    rank = given["x"].dim()
    channel = 1 if request["channels_first"] and rank > 1 else rank - 1
    for name in given.keys() & PARAMETERS:
        given[name] = given[name].view([-1] + [1] * (rank - 1 - channel))
    other_axes = [axis for axis in range(rank) if axis != channel]
    operation = Operation(request["op"], request["phase"], request["activation"], other_axes)

    copies = [given] + [{name: x.clone() for name, x in given.items()} for _ in range(request["copies"] - 1)]
    peers = {}
    for peer, build in PEERS.items():
        calls = [call for copy in copies if (call := build(operation, copy))]
        for call in calls:
            check(peer, call(), expected, request["tolerance"])
        if calls:
            peers[peer] = itertools.cycle(calls)
    return peers


def time_calls(calls: Iterator[pytorch.Call], count: int) -> float:
    start = time.perf_counter()
    for call in itertools.islice(calls, count):
        call()
    return time.perf_counter() - start


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # libraries print, too
    peers: dict[str, Iterator[pytorch.Call]] = {}
    for line in sys.stdin:
        request = json.loads(line)
        answer: Any
        if request["task"] == "versions":
            answer = f"ONNX Runtime {onnxruntime.__version__}, PyTorch {torch.__version__}"
        elif request["task"] == "open":
            peers.clear()
            peers = open_row(request)
            answer = list(peers)
        else:
            answer = time_calls(peers[request["peer"]], request["calls"])
        print(json.dumps(answer), file=answers, flush=True)


main()
