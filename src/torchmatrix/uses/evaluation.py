"""Work out a test of versions without running it: only the operations listed here are done."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from functools import total_ordering
from types import SimpleNamespace
from typing import Any, Protocol

from packaging.version import Version

from torchmatrix.project.code.model import Lookup, Reference, Works


class Unknown(Exception):
    """It depends on something that is not known, or is not on the list."""


class Raises(Exception):
    """The project's code would raise here."""

    def __init__(self, error: Exception) -> None:
        super().__init__(f"{type(error).__name__}: {error}")
        self.kind = type(error)


class Facts(Protocol):
    """What an evaluation may ask about a stack. Each method raises Unknown if it cannot say."""

    def value(self, lookup: Lookup) -> object:
        """The value of a name, such as `torch.__version__`."""

    def works(self, lookup: Lookup) -> bool:
        """Whether the name can be reached."""

    def version_of(self, distribution: str) -> str:
        """The installed version."""


@total_ordering
class _Loose:
    """distutils' LooseVersion."""

    def __init__(self, text: object) -> None:
        parts = re.findall(r"\d+|[a-z]+|[^\da-z.]+", str(text))
        self.version = [int(part) if part.isdigit() else part for part in parts]

    def __eq__(self, other: object) -> bool:
        return self.version == (other if isinstance(other, _Loose) else _Loose(other)).version

    def __lt__(self, other: object) -> bool:
        return self.version < (other if isinstance(other, _Loose) else _Loose(other)).version


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
}
_BUILTINS: dict[str, Callable[..., Any]] = {
    it.__name__: it for it in (bool, float, int, len, list, map, str, tuple)
}
_PARSERS: dict[str, Callable[..., Any]] = {
    "LooseVersion": _Loose,
    "StrictVersion": Version,
    "Version": Version,
    "parse": Version,
    "parse_version": Version,
}
_PARSING_MODULES = ("packaging", "pkg_resources", "distutils", "setuptools", "looseversion")
_TEXT_METHODS = re.compile(r"(starts|ends)with|isdigit|join|r?partition|replace|r?split|[lr]?strip")
_VERSION_FIELDS = {"release", "major", "minor", "micro", "base_version", "public", "version"}
_MOST_STEPS, _LONGEST = 2000, 200


def compare(symbol: ast.cmpop, left: object, right: object) -> bool:
    """Apply one comparison operator."""
    return bool(_OPERATORS[type(symbol)](left, right))


class Evaluator:
    """Evaluates an expression on one stack, in a limited number of steps."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self._steps = facts, 0
        self._locals: dict[str, object] = {}

    def value(self, node: ast.expr) -> Any:
        """The expression's value. Raises Unknown, or Raises where the project's code would."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Unknown
        try:
            found = self._value(node)
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise Raises(error) from None
        except RecursionError:
            raise Unknown from None
        if isinstance(found, str | list | tuple) and len(found) > _LONGEST:
            raise Unknown
        return found

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case Reference(value=ast.expr() as own):
                return self.value(own)
            case Reference(lookup=Lookup() as lookup):
                return self._facts.value(lookup)
            case Works():
                return self._works(node)
            case ast.Name(name) if name in self._locals:
                return self._locals[name]
            case ast.Name("int" | "float" | "str" as name):
                return _BUILTINS[name]
            case ast.Tuple(items):
                return tuple(map(self.value, items))
            case ast.List(items) | ast.Set(items):
                return list(map(self.value, items))
            case ast.Slice(lower, upper, step):
                return slice(*(it and self.value(it) for it in (lower, upper, step)))
            case ast.Subscript(whole, index):
                return self.value(whole)[self.value(index)]
            case ast.Attribute(owner, name) if name in _VERSION_FIELDS:
                if hasattr(parsed := self.value(owner), name):
                    return getattr(parsed, name)
            case ast.UnaryOp(symbol, operand) if type(symbol) in _OPERATORS:
                return _OPERATORS[type(symbol)](self.value(operand))
            case ast.BoolOp(symbol, operands):
                for operand in operands:
                    if bool(last := self.value(operand)) == isinstance(symbol, ast.Or):
                        break
                return last
            case ast.IfExp(test, body, otherwise):
                return self.value(body if self.value(test) else otherwise)
            case ast.Compare(left, symbols, rest):
                values = [self.value(it) for it in (left, *rest)]
                return all(map(compare, symbols, values, values[1:]))
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return list(self._loop(item, loop))
            case ast.Call(function, arguments, []):
                return self._call(function, arguments)
        raise Unknown

    def _works(self, node: Works) -> bool:
        if not all(self._facts.works(it.lookup) for it in node.references if it.lookup):
            return False
        if node.is_exact and all(it.lookup for it in node.references):
            return True
        raise Unknown

    def _loop(self, item: ast.expr, loop: ast.comprehension) -> Iterator[object]:
        if not isinstance(loop.target, ast.Name):
            raise Unknown
        for each in self.value(loop.iter):
            self._locals[loop.target.id] = each
            if all(map(self.value, loop.ifs)):
                yield self.value(item)

    def _call(self, function: ast.expr, arguments: list[ast.expr]) -> Any:
        match function, arguments:
            case (ast.Lambda(_, body) | Reference(value=ast.Lambda(_, body)), []):
                return self.value(body)
            case ast.Name("hasattr"), [Reference(lookup=Lookup() as owner), ast.Constant(str(it))]:
                return self._facts.works(owner.then(it))
            case ast.Name("getattr"), [Reference(lookup=Lookup() as owner), text, default]:
                lookup = owner.then(str(self.value(text)))
                is_there = self._facts.works(lookup)
                return self._facts.value(lookup) if is_there else self.value(default)
            case ast.Name(name), _ if name in _BUILTINS:
                found = _BUILTINS[name](*map(self.value, arguments))
                return list(found) if name == "map" else found
            case Reference(lookup=Lookup() as lookup), _:
                return self._imported_call(lookup, list(map(self.value, arguments)))
            case ast.Attribute(owner, method), _:
                return _text_method(self.value(owner), method, list(map(self.value, arguments)))
        raise Unknown

    def _imported_call(self, lookup: Lookup, arguments: list[Any]) -> Any:
        route, name = lookup.route, lookup.name.replace("importlib_", "importlib.")
        if route[0] in _PARSING_MODULES and route[-1] in _PARSERS:
            return _PARSERS[route[-1]](*arguments)
        if name == "importlib.metadata.version":
            return self._facts.version_of(*arguments)
        if name == "pkg_resources.get_distribution":
            return SimpleNamespace(version=self._facts.version_of(*arguments))
        if name == "re.findall" and arguments[:1] == [r"\d+"]:
            return re.findall(*arguments)
        if name == "platform.python_version":
            return self._facts.version_of("python")
        if name == "importlib.util.find_spec" and arguments:
            module = tuple(str(arguments[0]).split("."))
            return self._facts.works(Lookup(module, len(module), len(module))) or None
        if len(route) < 2:
            raise Unknown
        owner = self._facts.value(Lookup(route[:-1], lookup.modules, lookup.imported))
        return _text_method(owner, route[-1], arguments)


def _text_method(text: object, method: str, arguments: list[Any]) -> Any:
    if isinstance(text, str) and _TEXT_METHODS.fullmatch(method):
        return getattr(text, method)(*arguments)
    raise Unknown
