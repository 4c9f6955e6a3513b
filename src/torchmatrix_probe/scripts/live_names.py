"""Which library names a line is about to use, read from its variables without running anything.

No property, `__getattr__` or `__getitem__` is called, so a chain is followed only as far as the
values that are stored.
"""

from __future__ import annotations

import ast
import sys
from collections import OrderedDict
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, Iterator, NamedTuple, Optional, Tuple

INSTANCE = "()"
_UNKNOWN: Any = object()
_IS_A_FUNCTION = 1  # inspect.CO_OPTIMIZED
# Where a torch.nn.Module keeps its members.
_MEMBERS = ("_modules", "_parameters", "_buffers")
_DEFERRED = ("body", "orelse", "handlers", "cases", "msg")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Name(NamedTuple):
    """A dotted name, and how many of its leading steps are modules."""

    route: Tuple[str, ...]
    modules: int


Value = Tuple[Any, Optional[Name]]


def steps_by_line(tree: ast.AST) -> tuple[dict[int, list[ast.expr]], set[int]]:
    """The attributes and calls that surely run when a line does, and the lines that have others."""
    sure: dict[int, list[ast.expr]] = {}
    partial: set[int] = set()
    pending = [(tree, 0)]
    while pending:
        # With each node goes the last line on which something decides whether it runs.
        node, decided_at = pending.pop()
        if isinstance(node, (ast.Attribute, ast.Call)):
            if node.lineno <= decided_at:
                partial.add(node.lineno)
            elif not isinstance(getattr(node, "ctx", None), ast.Store):
                sure.setdefault(node.lineno, []).append(node)
        for field, members in ast.iter_fields(node):
            members = members if isinstance(members, list) else [members]
            for at, child in enumerate(members):
                if isinstance(child, ast.AST):
                    pending.append((child, _deciding_line(node, field, members[:at], decided_at)))
    return sure, partial


def _deciding_line(node: Any, field: str, earlier: list[Any], inherited: int) -> int:
    if (isinstance(node, ast.BoolOp) and earlier) or (type(node) is ast.IfExp and field != "test"):
        test = node.test if isinstance(node, ast.IfExp) else earlier[-1]
        return int(getattr(test, "end_lineno", test.lineno))
    is_filtered = isinstance(node, _COMPREHENSIONS) and any(it.ifs for it in node.generators)
    if field in _DEFERRED or (is_filtered and field != "generators"):
        return int(getattr(node, "lineno", inherited))
    return inherited


class Line:
    """One line of a frame, just before it runs."""

    def __init__(self, frame: FrameType) -> None:
        self._scopes = (frame.f_locals, frame.f_globals)
        self._code = frame.f_code

    def close(self) -> None:
        """Let go of the variables. Python 3.12 would keep its copy of them until the frame ends."""
        if sys.version_info[:2] == (3, 12) and self._code.co_flags & _IS_A_FUNCTION:
            self._scopes[0].clear()

    def uses(self, node: ast.expr) -> Iterator[dict[str, Any]]:
        """The library name that an attribute reads, or that a call calls with its arguments."""
        _, name = self._value(node)
        if name:
            yield {"route": name.route, "modules": name.modules}
        if isinstance(node, ast.Call) and not name:
            called = _called(*self._value(node.func))
            if called:
                yield {"route": called.route, "modules": called.modules, **self._arguments(node)}

    def _arguments(self, call: ast.Call) -> dict[str, Any]:
        positional = sum(not isinstance(it, ast.Starred) for it in call.args)
        keywords, is_complete = [], positional == len(call.args)
        for keyword in call.keywords:
            given = {keyword.arg: None} if keyword.arg else self._value(keyword.value)[0]
            if _is(given, dict):
                keywords += [key for key in dict.keys(given) if type(key) is str]
            else:
                is_complete = False
        return {"positional": positional, "keywords": keywords, "is_complete": is_complete}

    def _value(self, node: Any) -> Value:
        if isinstance(node, ast.Name):
            return self._variable(node.id), None
        if isinstance(node, ast.Attribute):
            return self._attribute(node.value, node.attr)
        if isinstance(node, ast.Subscript):
            index = node.slice if sys.version_info >= (3, 9) else getattr(node.slice, "value", None)
            return _item(self._value(node.value)[0], self._value(index)[0]), None
        if _calls(node, "getattr", 2):
            name = self._value(node.args[1])[0]
            return self._attribute(node.args[0], name) if type(name) is str else (_UNKNOWN, None)
        if type(node).__name__ in ("Constant", "Num", "Str", "UnaryOp"):
            try:
                return ast.literal_eval(node), None
            except ValueError:
                pass
        return _UNKNOWN, None

    def _attribute(self, owner: ast.expr, name: str) -> Value:
        if not _calls(owner, "super", 0):
            return _member(self._value(owner)[0], name)
        instance, own = self._variable(self._code.co_varnames[0]), self._variable("__class__")
        bases = type(instance).__mro__
        return _UNKNOWN, _inherited(bases[bases.index(own) + 1 :], INSTANCE, name)

    def _variable(self, name: str) -> Any:
        return next((scope[name] for scope in self._scopes if name in scope), _UNKNOWN)


def _calls(node: Any, function: str, count: int) -> bool:
    is_a_call = isinstance(node, ast.Call) and len(node.args) == count
    return is_a_call and getattr(node.func, "id", "") == function


def _is(value: Any, *kinds: type) -> bool:
    return issubclass(type(value), kinds)  # isinstance would ask a proxy for its `__class__`.


def _stored(value: Any) -> Any:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _item(container: Any, key: Any) -> Any:
    if type(key) not in (int, str):
        return _UNKNOWN
    if "_modules" in _stored(container):
        container = _stored(container)["_modules"]
        container = list(container.values()) if type(key) is int else container
    try:
        return container[key] if type(container) in (list, tuple, dict, OrderedDict) else _UNKNOWN
    except (LookupError, TypeError):
        return _UNKNOWN


def _member(owner: Any, name: str) -> Value:
    if owner is _UNKNOWN:
        return _UNKNOWN, None
    stored = _stored(owner)
    if _is(owner, ModuleType):
        steps = tuple(stored.get("__name__", "").split("."))
        is_theirs = _is_a_library(steps[0])
        return stored.get(name, _UNKNOWN), Name((*steps, name), len(steps)) if is_theirs else None
    if _is(owner, type):
        return _UNKNOWN, _inherited(owner.__mro__, name)
    for held in (stored, *(stored.get(it, {}) for it in _MEMBERS)):
        if name in held:
            # On an instance of the project's own class, nothing says who set it.
            kind = _name_of(type(owner))
            return held[name], kind and Name((*kind.route, INSTANCE, name), kind.modules)
    return _UNKNOWN, _inherited(type(owner).__mro__, INSTANCE, name)


def _inherited(bases: tuple[type, ...], *steps: str) -> Name | None:
    """The member on the nearest library class, unless a class of the project's defines it."""
    definer = next((it for it in bases if steps[-1] in vars(it)), object)
    if not _is_a_library(definer.__module__):
        return None
    kind = next(filter(None, (_name_of(it) for it in bases if definer in it.__mro__)), None)
    return kind and Name((*kind.route, *steps), kind.modules)


def _called(value: Any, name: Name | None) -> Name | None:
    if _is(value, MethodType):
        is_plain = _is(value.__func__, FunctionType)
        return _member(value.__self__, value.__func__.__name__)[1] if is_plain else None
    if value is _UNKNOWN or _is(value, type, FunctionType, BuiltinFunctionType):
        is_stored_on_an_instance = value is not _UNKNOWN and name and INSTANCE in name.route
        return name if name and not is_stored_on_an_instance else _name_of(value)
    method = "forward" if "_modules" in _stored(value) else "__call__"
    return _inherited(type(value).__mro__, INSTANCE, method)


def _name_of(value: Any) -> Name | None:
    """The shortest name of a library's class or function, which is the likeliest to last."""
    if not (
        _is(value, type, FunctionType, BuiltinFunctionType) and _is_a_library(value.__module__)
    ):
        return None
    steps, name = value.__module__.split("."), value.__name__
    for end in range(1, len(steps) + 1):
        stored = _stored(sys.modules.get(".".join(steps[:end])))
        # A lazy module lists what it has not loaded yet.
        if stored.get(name) is value or (name not in stored and name in stored.get("__all__", ())):
            return Name((*steps[:end], name), end)
    return None


def _is_a_library(module: object) -> bool:
    top = sys.modules.get(str(module).partition(".")[0])
    return "-packages/" in (_stored(top).get("__file__") or "")
