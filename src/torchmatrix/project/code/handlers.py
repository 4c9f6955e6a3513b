"""What `try`, `with` and an early exit protect."""

import ast
import builtins
from collections.abc import Sequence

_BROAD = {"Exception", "BaseException"}
_JUMPS = (ast.Return, ast.Continue, ast.Break)
# Before the name of an exception whose handler raises in some cases.
PERHAPS = "perhaps "
_OF_LOOKUPS = {"ImportError", "ModuleNotFoundError", "AttributeError", "TypeError"}


def raised_by(body: Sequence[ast.stmt]) -> str:
    """The exception that the block surely ends with, if any."""
    last = body[-1] if body else None
    if type(last) is ast.Expr and type(last.value) is ast.Call:
        return "SystemExit" if _exits(last.value) else ""
    if type(last) is ast.Raise:
        return _last_name(getattr(last.exc, "func", last.exc)) or "Exception"
    if type(last) is ast.Assert and type(last.test) is ast.Constant and not last.test.value:
        return "AssertionError"
    if type(last) is ast.If and last.orelse:
        return raised_by(last.body) and raised_by(last.orelse)
    return ""


def refusal_in(body: Sequence[ast.stmt]) -> str:
    """The exception of a block that only complains and stops. `exit(0)` after work is not one."""
    raised = raised_by(body)
    if not raised or not all(type(it) in (ast.Expr, ast.Assign) for it in body[:-1]):
        return ""
    match body:
        case [_, *_, ast.Expr(ast.Call(_, [] | [ast.Constant(0)]))]:
            return ""
    return raised


def is_caught(error: str, catches: frozenset[str]) -> bool:
    """Whether a class of this name is caught. One that is not built in counts as an Exception."""
    kind = getattr(builtins, error, None)
    bases = kind.__mro__ if isinstance(kind, type) else Exception.__mro__
    return error in catches or any(base.__name__ in catches for base in bases)


def leaves(body: Sequence[ast.stmt]) -> bool:
    """Whether the block always ends by returning, raising or jumping."""
    return bool(body and (type(body[-1]) in _JUMPS or raised_by(body)))


def caught_by(handlers: Sequence[ast.ExceptHandler]) -> frozenset[str]:
    """The exceptions that the handlers swallow. One that ends by raising swallows nothing."""
    caught: set[str] = set()
    escaping: set[str] = set()
    for handler in handlers:
        names = _names(handler.type)
        if raised_by(handler.body):
            escaping |= names
            continue
        if any(is_caught(it, frozenset(names)) for it in escaping - {"KeyboardInterrupt"}):
            names = {it for it in _OF_LOOKUPS if is_caught(it, frozenset(names))}
            names -= {it for it in names for out in escaping if _are_related(it, out)}
        prefix = PERHAPS if any(map(_may_raise, handler.body)) else ""
        caught |= {prefix + name for name in names}
    return frozenset(caught)


def _are_related(one: str, other: str) -> bool:
    return is_caught(one, frozenset([other])) or is_caught(other, frozenset([one]))


def _may_raise(node: ast.stmt) -> bool:
    """An inner `try` is a further attempt, whose own uses are judged."""
    if isinstance(node, ast.If | ast.With | ast.For | ast.While):
        return any(map(_may_raise, [*node.body, *getattr(node, "orelse", ())]))
    return bool(raised_by([node]))


def _exits(call: ast.Call) -> bool:
    name, owner = _last_name(call.func), _last_name(getattr(call.func, "value", None))
    is_usage = name == "error" and owner.endswith("parser")
    return name in ("exit", "quit", "_exit") or (owner, name) == ("os", "abort") or is_usage


def suppressed_by(item: ast.withitem) -> frozenset[str]:
    """The exceptions that a `with suppress(...)` or `pytest.raises(...)` swallows."""
    match item.context_expr:
        case ast.Call(function, errors):
            if _last_name(function) in ("suppress", "raises", "assertRaises"):
                return frozenset(name for error in errors for name in _names(error))
    return frozenset()


def sets_to_none(bodies: Sequence[Sequence[ast.stmt]], name: str) -> bool:
    """Whether any of the blocks has `name = None`."""
    return any(
        type(it) is ast.Assign
        and getattr(it.value, "value", "") is None
        and name in [getattr(target, "id", "") for target in it.targets]
        for body in bodies
        for it in body
    )


def fallback_kind(handler: ast.ExceptHandler, tried: Sequence[ast.stmt]) -> str:
    """`exact` if it runs just when a name is missing; empty if it is for something else."""
    names = _names(handler.type)
    if not names & (_BROAD | _OF_LOOKUPS):
        return ""
    only_looks_up = not any(
        isinstance(node, ast.Call) for statement in tried for node in ast.walk(statement)
    )
    return "exact" if only_looks_up or names <= _OF_LOOKUPS else "inexact"


def _names(node: ast.expr | None) -> set[str]:
    if node is None:
        return {"BaseException"}
    return set(map(_last_name, node.elts if isinstance(node, ast.Tuple) else [node]))


def _last_name(node: ast.expr | None) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")
