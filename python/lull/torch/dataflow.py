"""Finds the calls in a forward method that can run as one, and rewrites just those.

It reads the source, since a trace such as torch.fx's sees one path through the branches and drops
what is not a tensor operation. First, results that are read once and then dead are nested into
their reader. Then each act(layer(x)) and act(gate(x)) * up(x) becomes one call.
"""

import ast
import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

IsDead = Callable[[str], bool]  # whether nothing reads the variable's value from some point on

_LONGEST_FUSION = 3  # statements before the last, as in g = gate(x); g = act(g); u = up(x)


class Roles(NamedTuple):
    """The names that the method calls, by what they stand for."""

    layers: frozenset[str] = frozenset()
    linears: frozenset[str] = frozenset()
    activations: frozenset[str] = frozenset()


@dataclass
class _Match:
    helper: str
    calls: list[ast.Call]  # the layers, then the activation
    x: ast.expr


def fuse_calls(method: ast.FunctionDef, roles: Roles) -> list[str]:
    """Changes `method`, and returns the expressions that it fused."""
    method.body = _Nester(method, roles).block(method.body, lambda name: True)
    fuser = _Fuser([*method.args.posonlyargs, *method.args.args][0].arg, roles)
    method.body = [fuser.visit(statement) for statement in method.body]
    return list(dict.fromkeys(fuser.fused))


def _call_of(node: ast.expr, names: frozenset[str]) -> ast.Call | None:
    """`node`, if it calls one of `names` with one argument."""
    match node:
        case ast.Call(function, [x], [] | [ast.keyword("inplace", ast.Constant())]):
            if ast.unparse(function) in names and not isinstance(x, ast.Starred):
                return node
    return None


def _match(node: ast.expr, roles: Roles) -> _Match | None:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        for one, other in (node.left, node.right), (node.right, node.left):
            gate, up = _match(one, roles), _call_of(other, roles.linears)
            if not (
                gate and up and len(gate.calls) == 2 and _call_of(gate.calls[0], roles.linears)
            ):
                continue
            if isinstance(gate.x, ast.Name) and ast.dump(gate.x) == ast.dump(up.args[0]):
                return _Match("_lull_gated", [gate.calls[0], up, gate.calls[1]], gate.x)
    act = _call_of(node, roles.activations)
    if act and (layer := _call_of(act.args[0], roles.layers)):
        return _Match("_lull_activated", [layer, act], layer.args[0])
    return None


class _Fuser(ast.NodeTransformer):
    def __init__(self, owner: str, roles: Roles) -> None:
        self.owner, self.roles = owner, roles
        self.fused: list[str] = []

    def visit(self, node: ast.AST) -> Any:
        match = _match(node, self.roles) if isinstance(node, ast.expr) else None
        if match is None:
            return self.generic_visit(node)
        *layers, act = (
            ast.unparse(call.func).removeprefix(f"{self.owner}.") for call in match.calls
        )
        x = self.visit(match.x)
        self.fused.append(
            f"{act} after {layers[0]}" + "".join(f", times {up}" for up in layers[1:])
        )
        helper = ast.Attribute(ast.Name(self.owner, ast.Load()), match.helper, ast.Load())
        arguments = [*(call.func for call in match.calls), x]
        return ast.copy_location(ast.Call(helper, arguments, []), node)


def _mentions(node: ast.AST, name: str) -> list[ast.Name]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Name) and part.id == name]


def _target(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign([ast.Name(name)]):
            return name
    return None


def _dead_before(statements: list[ast.stmt], is_dead_after: IsDead) -> IsDead:
    def is_dead(name: str) -> bool:
        for statement in statements:
            if mentions := _mentions(statement, name):
                return _target(statement) == name and len(mentions) == 1
            if any(isinstance(part, ast.Break | ast.Continue) for part in ast.walk(statement)):
                return False
        return is_dead_after(name)

    return is_dead


class _Nester:
    """Turns `h = norm(x)` and `h = act(h)` into `h = act(norm(x))`."""

    def __init__(self, method: ast.FunctionDef, roles: Roles) -> None:
        self.roles = roles
        self.nested = 0
        self.shared: set[str] = set()  # other scopes may read these at any time
        for node in ast.walk(ast.Module(method.body, [])):
            if isinstance(node, ast.Global | ast.Nonlocal):
                self.shared |= set(node.names)
            if isinstance(node, ast.FunctionDef | ast.Lambda | ast.GeneratorExp | ast.ClassDef):
                self.shared |= {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        self.is_opaque = any(_mentions(method, name) for name in ("locals", "vars", "eval")) or any(
            isinstance(node, ast.NamedExpr) for node in ast.walk(method)
        )

    def block(self, body: list[ast.stmt], is_dead_after: IsDead) -> list[ast.stmt]:
        done: list[ast.stmt] = []
        for index, statement in enumerate(body):
            is_dead = _dead_before(body[index + 1 :], is_dead_after)
            self._descend(statement, is_dead)
            if not self._nest(done, statement, is_dead) and not self._sink(
                done, statement, is_dead
            ):
                done.append(statement)
        return done

    def _descend(self, statement: ast.stmt, is_dead_after: IsDead) -> None:
        if isinstance(statement, ast.If):
            statement.body = self.block(statement.body, is_dead_after)
            statement.orelse = self.block(statement.orelse, is_dead_after)
        elif isinstance(statement, ast.With):
            statement.body = self.block(statement.body, is_dead_after)
        elif isinstance(statement, ast.For) and not statement.orelse:
            in_next_round = _dead_before(statement.body, is_dead_after)
            statement.body = self.block(
                statement.body, lambda name: in_next_round(name) and is_dead_after(name)
            )

    def _sink(self, done: list[ast.stmt], statement: ast.stmt, is_dead: IsDead) -> bool:
        """Moves a statement into both branches of the `if` before it, if it nests in one."""
        if not (
            done and isinstance(done[-1], ast.If) and isinstance(statement, ast.Assign | ast.Return)
        ):
            return False
        branches, before = copy.deepcopy(done[-1]), self.nested
        branches.body.append(copy.deepcopy(statement))
        branches.orelse.append(copy.deepcopy(statement))
        self._descend(branches, is_dead)
        if self.nested > before:
            done[-1] = branches
        return self.nested > before

    def _nest(self, done: list[ast.stmt], statement: ast.stmt, is_dead: IsDead) -> bool:
        """Replaces the last of `done` and `statement` by one statement, if that makes a fusion."""
        if not isinstance(statement, ast.Assign | ast.Return) or self.is_opaque:
            return False
        merged = copy.deepcopy(statement)
        moved: list[ast.expr] = []
        for count, earlier in enumerate(reversed(done[-_LONGEST_FUSION:]), start=1):
            name = _target(earlier)
            if name is None or name in self.shared or not isinstance(earlier, ast.Assign):
                return False
            reads = [use for use in _mentions(merged, name) if isinstance(use.ctx, ast.Load)]
            ends_here = isinstance(statement, ast.Return) or _target(statement) == name
            if len(reads) != 1 or not (ends_here or is_dead(name)):
                return False
            moved.append(copy.deepcopy(earlier.value))
            _Replace(reads[0], moved[-1]).visit(merged)
            match = merged.value and self._first_match(merged.value)
            if match and all(part in match.calls for part in moved):
                done[-count:] = [merged]
                self.nested += 1
                return True
        return False

    def _first_match(self, node: ast.expr) -> _Match | None:
        """The fusion that `node` would run before anything else, so that nothing changes order."""
        if match := _match(node, self.roles):
            return match
        match node:
            case ast.BinOp(ast.Name() | ast.Constant(), _, first) | ast.BinOp(first):
                return self._first_match(first)
            case ast.Call(function, [first, *_]) if not any(
                isinstance(part, ast.Call) for part in ast.walk(function)
            ):
                return self._first_match(first)
            case ast.Call(ast.Attribute(first)) | ast.Tuple([first, *_]):
                return self._first_match(first)
        return None


class _Replace(ast.NodeTransformer):
    def __init__(self, old: ast.Name, new: ast.expr) -> None:
        self.old, self.new = old, new

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.new if node is self.old else node
