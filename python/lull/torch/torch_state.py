"""Questions about PyTorch's state, such as its modes and tracers, that have no public function."""

import sys
from types import BuiltinFunctionType

import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn.modules import module as torch_module
from torch.utils._device import DeviceContext


def is_transforming() -> bool:
    """Whether torch.func, forward-mode differentiation or an export to ONNX is under way."""
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return True
    is_recorded = torch.compiler.is_exporting() or torch._C._is_tracing()
    return is_recorded and "torch.onnx" in sys.modules and bool(torch.onnx.is_in_onnx_export())


_CALL = nn.Module.__call__


def has_hooks(module: nn.Module) -> bool:
    """Whether calling it runs more than its forward method. Dynamo's guards would not notice."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or type(module).__call__ is not _CALL
    )


def has_global_hooks() -> bool:
    return bool(torch_module._has_any_global_hook())


def observer() -> str | None:
    """What is watching or changing each of PyTorch's calls, and has to see them as written."""
    if is_transforming():
        return "a transform or an export is under way"
    if torch._C._is_tracing() or torch.fx._symbolic_trace.is_fx_symbolic_tracing():
        return "it is being traced"
    if has_global_hooks():
        return "there are global hooks"
    if torch._C._len_torch_dispatch_stack():
        return "a TorchDispatchMode is active"
    if torch._C._len_torch_function_stack():
        modes = torch.overrides._get_current_function_mode_stack()
        if any(type(mode) is not DeviceContext for mode in modes):
            return "a TorchFunctionMode is active"
    # A captured graph shows torch.nn.functional's calls, and not these that they make.
    native = torch._C._nn
    for function in (
        *(torch.layer_norm, torch.rms_norm, torch.group_norm, torch.batch_norm),
        *(native.silu, native.silu_),
    ):
        if type(function) is not BuiltinFunctionType:
            return "one of PyTorch's functions has been replaced"
    return None


def first_wrapped(module: nn.Module) -> str | None:
    """The name of a module inside this one for which `is_wrapped` holds."""
    for name, child in module._modules.items():
        if child is None:
            continue
        if is_wrapped(child):
            return str(name)
        if child._modules and (inner := first_wrapped(child)):
            return f"{name}.{inner}"
    return None


def is_wrapped(module: nn.Module) -> bool:
    """Whether it has hooks, or a wrapper in its forward's place, or its user has compiled it."""
    members = vars(module)
    if "forward" in members and getattr(members["forward"], "__self__", None) is not module:
        return True
    is_compiled = members.get("_compiled_call_impl") is not None or has_compiled_forward(module)
    return is_compiled or has_hooks(module)


def has_compiled_forward(module: nn.Module) -> bool:
    """Whether torch.compile or torch.compiler.disable decorates its class's forward."""
    return hasattr(type(module).forward, "_torchdynamo_orig_callable")
