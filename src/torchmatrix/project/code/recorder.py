"""What is known so far while a file is read: its names, its guards and its uses."""

import ast
import builtins
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from torchmatrix.findings import Location
from torchmatrix.project.code import containers
from torchmatrix.project.code.model import (
    INSTANCE,
    STAR,
    Branch,
    Gate,
    Guard,
    Kind,
    Lookup,
    Place,
    Reference,
    Use,
    Works,
)
from torchmatrix.project.code.quoting import is_flag_or_version, quote, value_of
from torchmatrix.project.code.scopes import Binding, Block, Scope
from torchmatrix.project.code.values import (
    PART,
    SLICE,
    SUPER,
    Class,
    Imported,
    Mention,
    Trail,
    Value,
    then,
)

Node = ast.expr | ast.stmt | ast.alias
Locate = Callable[[Node], Location]
Tests = tuple[ast.expr, ...]
Found = list[tuple[Lookup, Tests]]

_BUILTINS = frozenset(dir(builtins)) | {"__file__", "display", "get_ipython"}
_ABOUT_VERSIONS = re.compile(
    r"(?i:(?<![a-z])(version|ver\b)|torch_?(v?\d|greater|less|major|minor))|Version"
    r"|^(find_spec|is_\w+_available|TYPE_CHECKING|platform|PY[23]\d*)$"
)


@cache
def is_about_versions(name: str) -> bool:
    """Whether a name looks as if it holds a version, or says what is installed."""
    return _ABOUT_VERSIONS.search(name) is not None


@cache
def _may_be_a_flag(name: str, kind: str) -> bool:
    return (name.isupper() and kind != "call") or name.lstrip("_").startswith(("is_", "has_"))


def negated(test: ast.expr) -> ast.expr:
    """The expression `not test`."""
    return ast.UnaryOp(ast.Not(), test)


def as_called(lookup: Lookup, call: ast.Call, unpacked: tuple[str, ...]) -> Lookup:
    """The lookup, with the number of the call's positional arguments and its keywords.

    `unpacked` are those that it is known to pass with `**`.
    """
    positional = len(call.args) - list(map(type, call.args)).count(ast.Starred)
    keywords = tuple([it.arg for it in call.keywords if it.arg]) if call.keywords else ()
    is_complete = positional + len(keywords) == len(call.args) + len(call.keywords)
    return _called(lookup, positional, keywords + unpacked, is_complete)


@lru_cache(maxsize=8192)
def _called(lookup: Lookup, positional: int, keywords: tuple[str, ...], is_whole: bool) -> Lookup:
    return Lookup(*lookup[:3], positional, keywords, is_whole)


class Recorder:
    """The state of reading one file, and the ways to add to it."""

    def __init__(self, file: str, text: str, locate: Locate) -> None:
        self.file, self.text, self.locate = file, text, locate
        self.gates: list[Gate] = []
        self.uses: list[Use] = []
        self.references: list[Reference] = []
        self.mentions: list[Mention] = []
        # What is assigned to an attribute or an item of a value: that value, the step and the item.
        self.stored: list[tuple[Value, str, Value]] = []
        self.classes: list[Class] = []
        self.branches: list[Branch] = []
        # The value of each that has been read, as its names are not visible afterwards.
        self.comprehensions: dict[ast.expr, Value] = {}
        # The attributes that the file asks about before it uses them, as with `hasattr`.
        self.probed: set[str] = set()
        self.stars: list[tuple[Lookup, Tests]] = []
        self.scope = Scope()
        self.block: Block = ()
        self.guard = Guard()
        self.in_function = False
        self._plain = [Binding((), ())]
        # Counts the reads of a version or a flag, and of a name that may be another file's flag.
        self.hints = self.constants = 0

    def use(self, found: Found, node: Node, kind: Kind, call: ast.Call | None = None) -> None:
        """Record a use of each name that the node may stand for."""
        for lookup, tests in found:
            guard = Guard(self.guard.tests + tests, self.guard.catches) if tests else self.guard
            self.constants += _may_be_a_flag(lookup.route[-1], kind)
            place = guard, self.in_function, self.scope.around, call
            self.uses.append(Use(lookup, self.locate(node), kind, *place))

    def place(self, call: ast.Call | None = None) -> Place:
        """What surrounds the code that is being read."""
        return Place(self.guard, self.in_function, self.scope.around, call)

    def held(self, node: ast.expr) -> Value:
        """Where the expression's value comes from. It records nothing."""
        if type(node) is ast.Name:
            return self.held_in(self.scope.find(node.id, self.block))
        if type(node) is ast.Attribute:
            return then(self.held(node.value), node.attr)
        if type(node) is ast.Call:
            if type(node.func) is ast.Name and node.func.id == "super" and self.scope.owner:
                return (Trail(self.scope.owner, (SUPER,)),)
            return containers.made_by(node, self.held) + then(self.held(node.func), INSTANCE)
        match node:
            case ast.Constant():
                pass
            case ast.Subscript(whole, ast.Constant(int(place))):
                return then(self.held(whole), place)
            case ast.Subscript(whole, ast.Constant(str(key))):
                return then(self.held(whole), PART + key)
            case ast.Subscript(whole, ast.Slice()):
                return then(self.held(whole), SLICE)
            case ast.Subscript(whole):
                return then(self.held(whole), PART)
            case ast.BinOp(left, _, right):
                return then(self.held(left) + self.held(right), SLICE)
            case ast.IfExp(_, body, otherwise):
                return self.held(body) + self.held(otherwise)
            case ast.BoolOp(ast.Or(), values):
                return sum(map(self.held, values), ())
            case ast.NamedExpr(_, value) | ast.Await(value):
                return self.held(value)
            case ast.Tuple() | ast.List() | ast.Set() | ast.Dict():
                return containers.written_out(node, self.held)
        return self.comprehensions.get(node, ())

    def held_in(self, bindings: list[Binding]) -> Value:
        """Where the value of a name with these meanings comes from."""
        value: Value = ()
        for it in bindings:
            if it.lookup:
                value += (Trail(Imported(self.file, it.lookup), (), it.tests),)
            elif it.tests and len(bindings) > 1:
                value += tuple(each._replace(tests=each.tests + it.tests) for each in it.held)
            else:
                value += it.held
        return value

    def text_of(self, nodes: Sequence[ast.expr]) -> str:
        """The string that the first node surely is: it is written out, here or in a constant."""
        match nodes:
            case [ast.Constant(str(text)), *_]:
                return text
            case [ast.Name(name), *_]:
                texts = {it.text for it in self.scope.find(name, self.block)}
                return texts.pop() if len(texts) == 1 else ""
        return ""

    def keys_of(self, node: ast.expr) -> tuple[str, ...]:
        """The keys that a dict surely has: it is written out, and nothing takes from it."""
        match node:
            case ast.Dict(keys):
                texts = [it.value for it in keys if isinstance(it, ast.Constant)]
                return tuple(it for it in texts if isinstance(it, str))
            case ast.Call(ast.Name("dict"), _, keywords):
                return tuple(it.arg for it in keywords if it.arg)
            case ast.Name(name):
                first, *others = [it.keys for it in self.scope.find(name, self.block)] or [()]
                if first and not re.search(rf"\b{name}\.(pop|clear)|del {name}\[", self.text):
                    return tuple(it for it in first if all(it in each for each in others))
        return ()

    def unpacked_in(self, call: ast.Call | None) -> tuple[str, ...]:
        """The keywords that a call is known to pass with `**`."""
        if not (call and call.keywords):
            return ()
        return tuple(key for it in call.keywords if not it.arg for key in self.keys_of(it.value))

    def declared(self, annotation: ast.expr | None) -> Value:
        """An instance of each class that an annotation allows."""
        match annotation:
            case ast.Name() | ast.Attribute():  # Its import may be under TYPE_CHECKING.
                return tuple(it._replace(tests=()) for it in then(self.held(annotation), INSTANCE))
            case ast.Constant(str(text)) if all(map(str.isidentifier, text.split("."))):
                first, *steps = text.split(".")
                value = then(self.held(ast.Name(first)), *steps, INSTANCE)
                return tuple(it._replace(tests=()) for it in value)
            case ast.BinOp(left, ast.BitOr(), right):
                return self.declared(left) + self.declared(right)
            case ast.Subscript(ast.Name(name) | ast.Attribute(_, name), inner):
                parts = [*map(self.declared, getattr(inner, "elts", [inner]))]
                if name in ("Optional", "Union"):
                    return sum(parts, ())
                if name.lower() in ("list", "sequence", "iterable", "dict"):
                    return containers.of_any_length(sum(parts[-1:], ()), len(parts) > 1)
        return ()

    def refer(self, lookup: Lookup) -> Reference:
        """A reference to an imported name, for the linker to resolve later."""
        self.references.append(Reference(lookup))
        return self.references[-1]

    def bind(self, name: str) -> None:
        """Bind a name to something that is of no interest, as most names are."""
        (plain,) = self._plain
        if plain.block is not self.block or plain.tests is not self.guard.tests:
            self._plain = [Binding(self.block, self.guard.tests)]
        scope = self.scope
        if name in scope.names or scope.globals:
            scope.bind(name, self._plain)
        else:
            scope.names[name] = self._plain

    def assume(self, test: ast.expr | None) -> None:
        """Add a test to the guard of the code that follows."""
        if test:
            self.guard = Guard((*self.guard.tests, test), self.guard.catches)

    def named(self, name: str) -> Found:
        """The imported names that a plain name may stand for here."""
        scope: Scope | None = self.scope
        while scope is not None and name not in scope.names:
            scope = scope.parent
        bindings = scope.names[name] if scope is not None else []
        if scope is not None and name not in scope.of_interest:
            return []
        if len(bindings) > 1:
            bindings = self.scope.find(name, self.block)
        found: Found = []
        for binding in bindings:
            if binding.lookup:
                found.append((binding.lookup, binding.tests))
            if binding.value:
                self.hints += is_flag_or_version(bindings)
        if not bindings and self.stars and name not in _BUILTINS:
            found = self._from_stars(name)
        if found:
            self.hints += is_about_versions(name)
        return found

    def _from_stars(self, name: str) -> Found:
        """It is gone only when no other star import brings it."""
        found = [(star.then(STAR, name), tests) for star, tests in self.stars]
        absent = [negated(Works([self.refer(lookup)])) for lookup, _ in found]
        return [
            (lookup, (*tests, *absent[:index], *absent[index + 1 :]))
            for index, (lookup, tests) in enumerate(found)
        ]

    def gate(self, node: ast.expr, raises: str = "") -> ast.expr:
        """Record a test of the environment, and return the form that can be evaluated later."""
        if isinstance(node, ast.Name) and not raises:
            bindings = self.scope.find(node.id, self.block)
            if is_flag_or_version(bindings):  # It was recorded where it was set.
                return value_of(bindings, node.id)
        test = quote(node, lambda name: self.scope.find(name, self.block), self.named, self.refer)
        self.gates.append(Gate(test, node, self.locate(node), self.guard, raises))
        return test
