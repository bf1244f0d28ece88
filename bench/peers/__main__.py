"""Answers lull-bench: one JSON line on stdout for each on stdin."""

import json
import os
import sys
from typing import Any

import onnxruntime
import torch

from . import onnx_runtime, pytorch
from .operations import ACTIVATIONS, NORMS, PARAMETERS, Operation, Values
from .timers import Timer, cpu_timer, gpu_timer

PEERS = {
    "eager": pytorch.eager,
    "eager packed": pytorch.eager_packed,
    "torch.compile": pytorch.compiled,
    "ONNX Runtime": onnx_runtime.session,
}
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
STATISTICS = (
    "center",
    "scale",
    "new_running_mean",
    "new_running_var",
)  # y depends on the first two


def load(files: dict[str, Any], device: str) -> Values:
    def read(file: str, shape: list[int], row_stride: int, dtype: str) -> torch.Tensor:
        rows, width = torch.Size(shape[:-1]).numel(), shape[-1]
        flat = torch.from_file(file, size=(rows - 1) * row_stride + width, dtype=DTYPES[dtype])
        return flat.to(device, copy=True).as_strided((rows, width), (row_stride, 1)).view(shape)

    return {name: read(**description) for name, description in files.items()}


def difference(got: Values, expected: Values, tolerance: float) -> str | None:
    """The name of a result that is not Lull's, if there is one."""
    for name, value in expected.items():
        if name in STATISTICS:
            continue
        distance = torch.dist(got[name].flatten().float(), value.flatten().float())
        if not distance <= tolerance * (float(value.float().norm()) + 1e-30):
            return name
    return None


def open_row(request: dict[str, Any]) -> dict[str, Timer]:
    """A timer for each peer, once its results are checked. It cycles through the copies."""
    pytorch.start_row(request["threads"])
    given, expected = (
        load(request["inputs"], request["device"]),
        load(request["outputs"], request["device"]),
    )
    timer = gpu_timer if given["x"].is_cuda else cpu_timer
    is_binding, draws = request["is_binding"], request["activation"] == "random_sleep"
    if draws and request["op"] == "activate" and not is_binding:
        return {
            peer: timer([call]) for peer, call in pytorch.dropout(request["phase"], given).items()
        }
    if request["activation"] not in ACTIVATIONS and not (draws and is_binding):
        return {}
    with_f32_weights = ["batch_norm"] + ["layer_norm", "group_norm"] * given["x"].is_cpu
    if request["op"] not in with_f32_weights and not is_binding:
        for name in given.keys() & {"weight", "weight_up", "bias"}:
            given[name] = given[name].to(given["x"].dtype)
    if request["weights"] == "in_out":
        for values in (given, expected):
            values |= {name: x.t() for name, x in values.items() if "weight" in name}
    rank = given["x"].dim()
    channel = 1 if request["channels_first"] and rank > 1 else rank - 1
    for name in given.keys() & PARAMETERS:
        given[name] = given[name].view([-1] + [1] * (rank - 1 - channel))
    other_axes = [axis for axis in range(rank) if axis != channel]
    is_transposed = request["op"] in ("group_norm", "batch_norm") and channel > 1
    shape = list((given["x"].movedim(-1, 1) if is_transposed else given["x"]).shape)
    operation = Operation(
        request["op"],
        request["phase"],
        request["activation"],
        other_axes,
        shape,
        request["groups"],
        is_transposed,
        is_packed=request["weights"] in ("packed", ""),
        learnt={
            name: other_axes if expected["d" + name].numel() > 1 else list(range(rank))
            for name in PARAMETERS
            if "d" + name in expected
        },
    )
    if is_binding:
        from .binding import through_python

        calls = [through_python(operation, given) for _ in range(request["copies"])]
        # Random sleep draws other phases here, and the row's saved pre-activations are made up.
        is_comparable = not draws and not ("saved" in given and "linear" in operation.op)
        visible = {name: x for name, x in expected.items() if not name.startswith("saved")}
        for got in (call() for call in calls):  # which also packs each copy's weights
            if is_comparable and (wrong := difference(got, visible, request["tolerance"])):
                raise RuntimeError(f"lull.torch gives another {wrong}")
        return {"lull.torch": timer(calls)}
    if operation.op in NORMS and operation.phase == "backward":
        given["saved"] = operation.pre_activation(pytorch.Torch(), given)

    copies = [given] + [
        {name: x.clone() for name, x in given.items()} for _ in range(request["copies"] - 1)
    ]
    peers = {}
    for peer, build in PEERS.items():
        calls = [call for copy in copies if (call := build(operation, copy))]
        differences = (difference(call(), expected, request["tolerance"]) for call in calls)
        if wrong := next(filter(None, differences), None):
            print(f"{peer} is left out of the next row: its {wrong} differs from the reference")
        elif calls:
            peers[peer] = timer(calls)
    return peers


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # libraries print, too
    peers: dict[str, Timer] = {}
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
            answer = peers[request["peer"]](request["calls"])
        print(json.dumps(answer), file=answers, flush=True)


main()
