"""What `fuse` puts on a module in its forward method's place. The class stays as it is."""

from collections.abc import Callable
from types import MethodType
from typing import Any

import torch
from torch import nn

from . import sites
from .packed_weight import PackedWeight
from .report import Finding, Refusal, Report, as_written, current_report
from .torch_state import first_wrapped, is_wrapped, observer

# A copy of a module starts with the original's attributes. These two see to it that its `forward`
# is its own. Python and PyTorch look for them on the instance.
_ATTRIBUTES = "forward", "__reduce_ex__", "_replicate_for_data_parallel"


class FusedForward:
    """Calls the class's forward method as it is at that moment, captured where that is safe."""

    def __init__(self, module: nn.Module, is_site: bool = True) -> None:
        self.module = module
        self.is_site = is_site  # else it is only here to print the report
        self.prints_report = False
        self.captures: dict[object, Any] = {}

    def attach(self) -> None:
        members = self, self.reduce_module, self.replicate_module
        vars(self.module).update(zip(_ATTRIBUTES, members, strict=True))

    def detach(self) -> None:
        """If something has wrapped it since, it stays inside that and does nothing."""
        self.is_site = self.prints_report = False
        members = vars(self.module)
        for name in _ATTRIBUTES[members.get("forward") is not self :]:
            members.pop(name, None)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        module = self.module
        if torch.compiler.is_compiling():  # the user's own compiler decides what to fuse
            return type(module).forward(module, *args, **kwargs)
        if self.prints_report:
            return self._report_on(*args, **kwargs)
        forward = type(module).forward
        if not self.is_site:
            return forward(module, *args, **kwargs)

        findings: list[Finding] = []
        try:
            if reason := observer():
                findings.append(as_written(reason))
            elif sites.is_sequence(forward):
                return self._run_sequence(findings, *args, **kwargs)
            elif name := first_wrapped(module):
                findings.append(as_written(f"{name} has hooks or a wrapper"))
            else:
                return self._capture(type(module), findings, forward, module, *args, **kwargs)
            return forward(module, *args, **kwargs)
        finally:
            if (report := current_report.get()) is not None:
                report.add(module, findings or [_nothing_in(module)])

    def _run_sequence(self, findings: list[Finding], /, input: Any) -> Any:
        """Captures only each layer with its activation, and none of the steps around them."""
        steps: list[Any] = [*self.module, None]
        index = 0
        while index + 1 < len(steps):
            layer, act = steps[index : index + 2]
            if not (sites.is_activation(act) and sites.is_layer(layer)):
                input, index = layer(input), index + 1
                continue
            found: list[Finding] = []
            if any(is_wrapped(m) or first_wrapped(m) for m in (layer, act)):
                found.append(as_written("one of them has hooks or a wrapper"))
                input = act(layer(input))
            else:
                input = self._capture((type(layer), type(act)), found, _pair, layer, act, input)
            if current_report.get() is not None:
                place = f"{type(act).__name__} after {index} ({type(layer).__name__})"
                findings += [f._replace(place=place) for f in found or [_nothing_in(layer)]]
            index += 2
        return input

    def _capture(self, kind: object, findings: list[Finding], /, *call: Any, **kwargs: Any) -> Any:
        """`call` is a function and its arguments."""
        capture = self.captures.get(kind)
        if capture is None:
            from .capture import Capture  # Dynamo takes a second to import

            capture = self.captures[kind] = Capture.of(kind)
        if isinstance(capture, Refusal):
            findings.append(capture)
            return call[0](*call[1:], **kwargs)
        try:
            return capture(findings, *call, **kwargs)
        finally:
            for finding in findings:
                if isinstance(finding, Refusal):
                    self.captures[kind] = finding

    def _report_on(self, /, *args: Any, **kwargs: Any) -> Any:
        self.prints_report = False
        if not self.is_site:
            self.detach()
        if current_report.get() is not None:  # `explain` has taken the report's place
            return self(*args, **kwargs)
        report = Report()
        token = current_report.set(report)
        try:
            result = self(*args, **kwargs)
        finally:
            current_report.reset(token)
        print(report.text(self.module))
        return result

    @property
    def __wrapped__(self) -> Any:
        """For inspect.signature, and for whatever else wants to see the method itself."""
        return MethodType(type(self.module).forward, self.module)

    def __getattr__(self, name: str) -> Any:
        if name in ("__name__", "__qualname__", "__code__", "__globals__", "__self__"):
            return getattr(self.__wrapped__, name)
        raise AttributeError(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return FusedForward, (self.module, self.is_site)

    def reduce_module(self, protocol: int) -> Any:
        kind: Any = type(self.module)
        if vars(self.module).get("forward") is not self:
            return kind.__reduce_ex__(self.module, protocol)
        bare = object.__new__(kind)
        vars(bare).update(item for item in vars(self.module).items() if item[0] not in _ATTRIBUTES)
        make, args, *rest = bare.__reduce_ex__(protocol)
        return (_new_fused, (make, args), *rest) if self.is_site else (make, args, *rest)

    def replicate_module(self) -> nn.Module:
        replica = type(self.module)._replicate_for_data_parallel(self.module)
        if vars(replica).get("forward") is self:
            FusedForward(replica, self.is_site).attach()
        return replica


def _nothing_in(module: nn.Module) -> Finding:
    for name, parameter in module.named_parameters():
        if type(parameter) not in (nn.Parameter, PackedWeight):
            return as_written(f"its {name} is a {type(parameter).__name__}")
    return as_written("PyTorch captured no layer with an activation after it")


def _pair(layer: nn.Module, act: nn.Module, x: Any) -> Any:
    return act(layer(x))


def _new_fused(make: Callable[..., nn.Module], args: tuple[Any, ...]) -> nn.Module:
    module = make(*args)
    FusedForward(module).attach()
    return module


def fused_forward_of(module: nn.Module) -> FusedForward | None:
    reducer = vars(module).get("__reduce_ex__")
    forward = getattr(reducer, "__self__", None)
    return forward if isinstance(forward, FusedForward) else None
