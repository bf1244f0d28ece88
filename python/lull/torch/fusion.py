"""Puts Lull's kernels into a model, takes them out again, and says where they run."""

import inspect
from typing import Any

import torch
from torch import nn

from . import sites
from .fused_forward import FusedForward, fused_forward_of
from .packing import unpack
from .report import Model, Report, as_written, check_model, current_report
from .torch_state import has_compiled_forward


def fuse(model: Model, *, verbose: bool = True) -> Model:
    """Fuses, in place, each Linear or norm with an activation that alone reads its result.

    The model's first call prints what ran fused. No module is replaced, renamed or given another
    class, so state dicts stay as they are.
    """
    check_model(model)
    for module in model.modules():
        if sites.layers_beside_an_activation(module) and not _obstacle(module):
            forward = fused_forward_of(module) or FusedForward(module)
            forward.is_site, forward.captures = True, {}
            if "forward" not in vars(module):
                forward.attach()
    if verbose and "forward" not in vars(model) and _has_plain_forward(model):
        FusedForward(model, is_site=False).attach()
    if root := fused_forward_of(model):
        root.prints_report = verbose
    return model


def unfuse(model: Model) -> Model:
    """Undoes `fuse` and `pack`, in place."""
    check_model(model)
    for module in model.modules():
        if forward := fused_forward_of(module):
            forward.detach()
    unpack(model)
    return model


def explain(model: nn.Module, /, *args: Any, **kwargs: Any) -> str:
    """Calls the model, and returns what ran in Lull, what did not, and why.

    The model's buffers and PyTorch's random generators are left as they were.
    """
    check_model(model)
    report = Report()
    buffers = [
        (buffer, buffer.clone()) for buffer in model.buffers() if not nn.parameter.is_lazy(buffer)
    ]
    token = current_report.set(report)
    try:
        with torch.random.fork_rng(devices=None if torch.cuda.is_initialized() else []):
            model(*args, **kwargs)
    finally:
        current_report.reset(token)
        for buffer, before in buffers:
            buffer.data = before if buffer.shape != before.shape else buffer.data.copy_(before)
    # What a captured module holds is in that module's graph.
    captured = [module for module in report.findings if not sites.is_sequence(type(module).forward)]
    covered = {*report.findings, *(inner for module in captured for inner in module.modules())}
    for module in model.modules():
        if module not in covered and (reason := _why_silent(module)):
            report.add(module, [as_written(reason)])
    return report.text(model)


def _has_plain_forward(module: nn.Module) -> bool:
    return inspect.isfunction(inspect.getattr_static(type(module), "forward"))


def _obstacle(module: nn.Module) -> str | None:
    """What keeps `fuse` from a module that may hold a pattern."""
    if "forward" in vars(module) and fused_forward_of(module) is None:
        return "its forward has been replaced"
    if not _has_plain_forward(module) or has_compiled_forward(module):
        return "its forward is compiled, or no ordinary method"
    if sites.is_sequence(type(module).forward):
        return None
    most = sites.MOST_MODULES_FOR_A_LAYER * sites.layers_beside_an_activation(module)
    if sum(1 for _ in module.modules()) > most:
        return "it is too large to capture for the few layers that it calls itself"
    return None


def _why_silent(module: nn.Module) -> str | None:
    if sites.layers_beside_an_activation(module):
        if fused_forward_of(module):
            return "this call did not reach it, or a compiler did"
        return _obstacle(module) or "fuse has not seen it"
    if any(map(sites.is_activation, module.children())) and not sites.is_activation(module):
        return "no Linear or norm comes before its activation"
    return None
