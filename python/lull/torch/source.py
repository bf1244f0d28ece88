"""From a forward method to its syntax tree, and back."""

import ast
import contextlib
import functools
import linecache
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any


class NoSource(Exception):
    """The text of a method is not to be had. The message says why."""


def called_names(forward: Any, module: object) -> dict[str, object]:
    """What the names that `forward` calls stand for, such as self.norm or F.silu."""
    _, tree = _parse(forward)
    code = forward.__code__
    cells = zip(code.co_freevars, forward.__closure__ or (), strict=True)
    roots = {
        name: value for name, value in forward.__globals__.items() if name not in code.co_varnames
    }
    roots |= {name: cell.cell_contents for name, cell in cells} | {code.co_varnames[0]: module}

    def look_up(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return roots[name]
            case ast.Attribute(owner, name):
                return getattr(look_up(owner), name)
            case ast.Subscript(owner, ast.Constant(key)):
                return look_up(owner)[key]
        raise LookupError

    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            with contextlib.suppress(LookupError, AttributeError, TypeError):
                found[ast.unparse(node.func)] = look_up(node.func)
    return found


def rewritten(forward: Any, change: Callable[[ast.FunctionDef], None]) -> FunctionType:
    """A copy of `forward` whose tree has gone through `change`."""
    unit, tree = _parse(forward)
    change(tree)
    code = _compile(ast.fix_missing_locations(unit), forward.__code__)
    assert code is not None
    cells = dict(zip(forward.__code__.co_freevars, forward.__closure__ or (), strict=True))
    closure = tuple(cells[name] for name in code.co_freevars)
    copy = FunctionType(code, forward.__globals__, None, forward.__defaults__, closure)
    copy.__kwdefaults__ = forward.__kwdefaults__
    copy.__annotations__ = forward.__annotations__
    return copy


def _parse(forward: Any) -> tuple[ast.Module, ast.FunctionDef]:
    """A fresh tree that compiles to exactly the code that is loaded, and the method within it."""
    if not isinstance(forward, FunctionType) or hasattr(forward, "__wrapped__"):
        raise NoSource("a decorator wraps its forward")
    code = forward.__code__
    text = "".join(linecache.getlines(code.co_filename, forward.__globals__))
    if not text:
        raise NoSource("Python has no source for its forward")
    unit = ast.parse(_matching_source(text, code))
    for node in ast.walk(unit):
        if not (isinstance(node, ast.FunctionDef) and node.name == code.co_name):
            continue
        if (
            min([node.lineno, *(part.lineno for part in node.decorator_list)])
            == code.co_firstlineno
        ):
            return unit, node
    raise NoSource("its forward is no plain method")


@functools.lru_cache(maxsize=64)
def _matching_source(text: str, code: CodeType) -> str:
    """The file as it was compiled: whole, or a statement at a time as in a notebook."""
    with contextlib.suppress(SyntaxError):
        whole = ast.parse(text)
        if _compile(whole, code) == code:
            return text
        for node in whole.body:
            if node.lineno <= code.co_firstlineno <= (node.end_lineno or 0):
                lines = text.split("\n")[node.lineno - 1 : node.end_lineno]
                alone = "\n" * (node.lineno - 1) + "\n".join(lines)
                if _compile(ast.parse(alone), code) == code:
                    return alone
    raise NoSource("its source is not what Python loaded")


def _compile(unit: ast.Module, like: CodeType) -> CodeType | None:
    """Nothing of the file is run. Compiling all of it settles the method's names as before."""

    def nested(code: CodeType) -> Iterator[CodeType]:
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield constant
                yield from nested(constant)

    place = like.co_name, like.co_firstlineno
    everything = nested(compile(unit, like.co_filename, "exec", dont_inherit=True))
    return next((code for code in everything if (code.co_name, code.co_firstlineno) == place), None)
