"""Runs a function through PyTorch's graph capture, with Lull's patterns applied to each graph.

Dynamo guards all that a graph depends on, so it follows patched classes and changed attributes.
Graphs run as Python, so no compiler is needed. Nothing here shares a cache or a setting with the
user's own torch.compile.
"""

import contextlib
import dis
import functools
import itertools
import logging
import re
import threading
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from types import CodeType
from typing import Any

import torch
import torch._dynamo
from torch import fx
from torch.fx.experimental import _config as shapes_config

from .patterns import fuse_graph
from .report import Finding, Refusal, as_written

# For one function. A call that would need one more graph runs as it was written.
MOST_GRAPHS = 128

_SETTINGS = {
    # Whatever goes wrong, the code runs as it was written, and raises what it would have raised.
    "suppress_errors": True,
    "error_on_recompile": False,
    "fail_on_recompile_limit_hit": False,
    # These would give PyTorch's results for code that means something else.
    "rewrite_assert_with_torch_assert": False,
    "trace_numpy": False,
    "skip_tensor_guards_with_matching_dict_tags": False,
    # Layers of other sizes share a graph, and the patterns see eps as a number.
    "force_parameter_static_shapes": False,
    "force_nn_module_property_static_shapes": False,
    "specialize_float": True,
    # Weak references would keep torch.utils.swap_tensors, and so `pack`, from the parameters.
    "invalidate_compile_context_weakrefs": True,
    "record_runtime_overhead": False,
}

# What the innermost captured call of this thread has found so far.
_findings: ContextVar[list[Finding] | None] = ContextVar("findings", default=None)
_is_tracing = ContextVar("is_tracing", default=False)


class Capture:
    """The graphs of one kind of function. Modules of the same class share them."""

    _current: dict[object, "Capture"] = {}
    _lock = threading.Lock()
    _numbers = itertools.count()

    @classmethod
    def of(cls, kind: object) -> "Capture":
        """One that has half of its graphs left, however many other models came before."""
        with cls._lock:
            capture = cls._current.get(kind)
            if capture is None or capture.graphs > MOST_GRAPHS // 2:
                capture = cls._current[kind] = cls()
            return capture

    def __init__(self) -> None:
        self._start()

    def _start(self) -> None:
        self.graphs = 0
        self._is_spoilt = False  # Dynamo never tries again once it has given a function up

        def captured(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        # Dynamo keeps its graphs on the code object, and what it learns of sizes under its name.
        captured.__code__ = captured.__code__.replace(co_name=f"captured_{next(self._numbers)}")
        distribution = torch.distributions.Distribution
        validates = distribution._validate_args  # the first torch.compile turns it off
        context = torch._dynamo.optimize(
            self._backend, recompile_limit=MOST_GRAPHS, isolate_recompiles=True
        )
        distribution.set_default_validate_args(validates)
        context.callback = _with_own_settings(context.callback)
        self._compiled = context(captured)

    def __call__(self, findings: list[Finding], /, *args: Any, **kwargs: Any) -> Any:
        """Calls the first of `args` with the others, and adds to `findings` what ran."""
        if torch._dynamo.eval_frame._stance.stance != "default":
            findings.append(as_written("torch.compiler has been given another stance"))
            return args[0](*args[1:], **kwargs)
        had_gradients, token = torch.is_grad_enabled(), _findings.set(findings)
        try:
            result = self._compiled(*args, **kwargs)
        except BaseException:
            torch.set_grad_enabled(had_gradients)  # a graph has no `finally` for a no_grad in it
            if _FAILED in findings:  # for a bad input, which the next call may not have
                self._is_spoilt = True
            raise
        finally:
            _findings.reset(token)
            if self._is_spoilt:
                self._start()
        if not findings and self.graphs >= MOST_GRAPHS:
            findings.append(_TOO_MANY)
        return result

    def _backend(self, module: fx.GraphModule, example_inputs: Any) -> Callable[..., Any]:
        if refusal := _what_a_graph_would_change(module):
            self._is_spoilt = True
            _note([Refusal("", refusal)])
            raise torch._dynamo.exc.SkipFrame(refusal)
        self.graphs += 1
        found = fuse_graph(module.graph)
        module.recompile()
        forward = module.forward

        def run(*inputs: Any) -> Any:
            _note(found)
            return forward(*inputs)

        return run


def _with_own_settings(convert_frame: Callable[..., Any]) -> Callable[..., Any]:
    """They hold only while Dynamo traces. So a call does not pay for them, nor does it see them."""

    def convert(*args: Any) -> Any:
        token = _is_tracing.set(True)
        try:
            with torch._dynamo.config.patch(_SETTINGS), shapes_config.patch(use_duck_shape=False):
                return convert_frame(*args)
        finally:
            _is_tracing.reset(token)

    vars(convert)["_torchdynamo_orig_backend"] = convert_frame  # how Dynamo finds its graphs
    return convert


def _note(found: list[Finding]) -> None:
    if (findings := _findings.get()) is not None:
        findings += found


def _what_a_graph_would_change(module: fx.GraphModule) -> str | None:
    for node in module.graph.nodes:
        if isinstance(node.target, torch._ops.HigherOrderOperator):
            return "it has a custom autograd function, a checkpoint or the like"
        if node.target in ("register_hook", "retain_grad"):
            return "it watches a gradient"
    return next(filter(None, map(_hazard_in, torch._dynamo.utils.get_traced_code() or [])), None)


@functools.lru_cache(maxsize=1024)
def _hazard_in(code: CodeType) -> str | None:
    if Path(code.co_filename).is_relative_to(Path(torch.__file__).parent):
        return None
    if Path(code.co_filename).parent == Path(__file__).parent:
        return None
    if {"is_compiling", "is_dynamo_compiling"} & set(code.co_names):
        return "it asks whether it is being compiled"
    # The handler of a `with` goes on in another way than that of a `try`.
    steps = itertools.pairwise(step.opname for step in dis.get_instructions(code))
    has_try = any(one == "PUSH_EXC_INFO" and other != "WITH_EXCEPT_START" for one, other in steps)
    if has_try or code is contextlib.suppress.__exit__.__code__:
        return "it catches exceptions, which a graph cannot"
    return None


_FAILED = as_written("PyTorch could not capture it")
_TOO_MANY = as_written(f"it would need more than {MOST_GRAPHS} graphs")


def _keep_quiet(record: logging.LogRecord) -> bool:
    """The user compiled nothing, so Dynamo's complaints go into Lull's report."""
    if not _is_tracing.get() or record.levelno < logging.WARNING:
        return True
    if record.name == "torch._dynamo.convert_frame":
        _note([_TOO_MANY if "recompile_limit" in record.getMessage() else _FAILED])
    return False


for _name in list(logging.root.manager.loggerDict):
    if re.match(r"torch\.(_dynamo|_subclasses|fx)\.", _name):
        logging.getLogger(_name).addFilter(_keep_quiet)
