"""Tell code that only computes plain data from code that could affect an import, or observe one.

Plain code starts from literals and the names listed here, and reads only the listed attributes. So
it cannot reach a library's code, an environment variable or a file that a library might read.
"""

from __future__ import annotations

import ast
import builtins
import re
from dataclasses import dataclass, field
from typing import AbstractSet, Iterable, Sequence

RECEIVERS = ("self", "cls")
_BUILTINS = re.compile(
    r"(abs|all|any|bin|bool|bytes|chr|complex|dict|divmod|enumerate|filter|float|frozenset|hex|int"
    r"|isinstance|len|list|map|max|min|ord|pow|range|repr|reversed|round|set|slice|sorted|str|sum"
    r"|tuple|zip|(Assertion|Import|Index|Key|NotImplemented|Runtime|Type|Value)Error|__file__)\Z"
)
# Of a library, only its data types. Any other name may be lazy, or be patched by a later import.
_IMPORTED = re.compile(
    r"((itertools|math)\.[a-z]\w*|string\.(ascii_\w+|digits)|sys\.(version_info|platform|maxsize)"
    r"|os\.name|os\.path\.(join|dirname)|pathlib\.Path|pytest\.param"
    r"|(torch|numpy)\.(b?float|u?int|complex)\d+|torch\.(bool|half|float|double|int|long))\Z"
)
_ATTRIBUTES = re.compile(
    r"(add|append|extend|update|items|keys|values|get|from_iterable|format|join|split|strip|lower"
    r"|upper|startswith|endswith|major|minor|parent|parents|resolve|param|mktemp)\Z"
)
_WRITES = ("mkdir", "touch", "write_text", "write_bytes")
_STATEMENTS = (
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.For, ast.If, ast.Return),
    *(ast.Pass, ast.Break, ast.Continue),
)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MARK = re.compile(r"pytest\.mark\.(\w+)\Z")
# pytest acts on the arguments of these, and only stores those of any other mark.
_ACTIVE_MARKS = ("parametrize", "usefixtures", "filterwarnings", "skipif", "xfail")
# Any other filter may turn an import's warning into an error, or import its category.
_IGNORES = re.compile(r"ignore(:[^:]*(:\w*)?)?\Z")
_DECORATORS = ("staticmethod", "classmethod", "pytest.fixture", "torchmatrix_probe.case")
_NOTHING: AbstractSet[str] = frozenset()


@dataclass
class Marks:
    """The names that parametrize and usefixtures give, anywhere in some files."""

    parameters: set[str] = field(default_factory=set)
    fixtures: set[str] = field(default_factory=set)


@dataclass
class Scope:
    """The names that a file or a class has bound so far."""

    marks: Marks
    # Whether each holds plain data, or a plain function.
    names: dict[str, bool] = field(default_factory=dict)
    # The dotted name that each imported name stands for.
    imported: dict[str, str] = field(default_factory=dict)
    # The names that hold a mark, and those that hold True or False.
    mark_names: set[str] = field(default_factory=set)
    truth_names: set[str] = field(default_factory=set)
    # Set once it is known that the only paths at hand are tmp_path's.
    may_write: bool = False

    def inner(self) -> Scope:
        """Return the scope of a class that is defined here."""
        return Scope(
            self.marks, {**self.names}, {**self.imported}, {*self.mark_names}, {*self.truth_names}
        )

    def bind(
        self, name: str, *, is_plain: bool, value: ast.expr | None = None, source: str = ""
    ) -> bool:
        """Note a name. False if that changes the meaning of code that was judged already."""
        was_plain = True if _BUILTINS.match(name) else self.names.get(name)
        if was_plain is not None and (was_plain, self.imported.get(name, "")) != (is_plain, source):
            return False
        for names, fits in ((self.mark_names, self._is_mark), (self.truth_names, self._is_truth)):
            (names.add if value and fits(value) else names.discard)(name)
        self.names[name] = is_plain
        if source:
            self.imported[name] = source
        return True

    def dotted(self, node: ast.AST) -> str:
        """Return the full name of something imported or built in, or else nothing."""
        first, *rest = _parts(node) or [""]
        is_built_in = hasattr(builtins, first) and first not in self.names
        source = first if is_built_in else self.imported.get(first)
        return ".".join([source, *rest]) if source else ""

    def only_labels(self, decorator: ast.expr) -> bool:
        """Whether a decorator leaves a function or class to pytest, and runs none of it."""
        if self._is_mark(decorator):
            return self.is_plain(decorator)
        if not isinstance(decorator, ast.Call):
            return self.dotted(decorator) in _DECORATORS
        # pytest calls a fixture's `scope`, if that is a function, with its own configuration.
        return (
            self.dotted(decorator.func) in _DECORATORS
            and all(map(is_literal, decorator.args))
            and all(
                self.is_plain(word) if word.arg in ("params", "ids") else is_literal(word.value)
                for word in decorator.keywords
            )
        )

    def is_plain(self, node: ast.AST, local: AbstractSet[str] = _NOTHING) -> bool:
        """Whether an expression or a statement is plain. The `local` names hold plain data."""
        name = "" if local & {*_parts(node)[:1]} else self.dotted(node)
        mark = _MARK.match(name)
        if _IMPORTED.match(name) or (mark and mark[1] not in _ACTIVE_MARKS):
            return True
        if isinstance(node, ast.Name):
            return bool(node.id in local or _BUILTINS.match(node.id) or self.names.get(node.id))
        if isinstance(node, ast.Attribute):
            return self._is_plain_attribute(node, local)
        if isinstance(node, ast.stmt) and not isinstance(node, _STATEMENTS):
            return False
        inside = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and self._accepts_mark(node, local):
            inside.remove(node.func)
        outside: list[ast.expr] = []
        own: set[str] = set()
        if isinstance(node, ast.Lambda):
            outside, own = defaults_of(node.args), bound_in([node.args])
        elif isinstance(node, _COMPREHENSIONS):
            outside, own = [node.generators[0].iter], bound_in(g.target for g in node.generators)
        return all(self.is_plain(each, local) for each in outside) and all(
            self.is_plain(each, local | own) for each in inside
        )

    def runs_plainly(self, node: ast.stmt) -> bool:
        """Whether a statement of a file or a class is plain. Notes the names that it binds."""
        names, value = bound_in([node]), node.value if isinstance(node, ast.Assign) else None
        return self.is_plain(node, names - {*vars(builtins)}) and all(
            self.bind(name, is_plain=True, value=value) for name in names
        )

    def is_plain_body(self, function: ast.FunctionDef, body: Sequence[ast.stmt]) -> bool:
        """Whether these statements of a function are plain, given plain arguments."""
        local = bound_in([function.args, *body]) - {*RECEIVERS}
        return all(self.is_plain(statement, local) for statement in body)

    def _is_plain_attribute(self, node: ast.Attribute, local: AbstractSet[str]) -> bool:
        if isinstance(node.ctx, ast.Store):
            return _parts(node.value) in ([name] for name in RECEIVERS if name not in self.names)
        is_listed = _ATTRIBUTES.match(node.attr) or (node.attr in _WRITES and self.may_write)
        return bool(is_listed) and self.is_plain(node.value, local)

    def _is_mark(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self.mark_names
        return bool(_MARK.match(self.dotted(node.func if isinstance(node, ast.Call) else node)))

    def _accepts_mark(self, call: ast.Call, local: AbstractSet[str]) -> bool:
        """Whether this is a mark that has pytest run nothing but fixtures, which are noted."""
        mark = _MARK.match(self.dotted(call.func))
        if not mark or not all(word.arg for word in call.keywords):
            return False
        named = [word.value for word in call.keywords if word.arg in ("condition", "argnames")]
        given = [*call.args, *named]
        if mark[1] in ("skipif", "xfail"):  # A condition that is a string is run as code.
            return all(self._is_truth(each, local) for each in given)
        if mark[1] not in _ACTIVE_MARKS:
            return True
        given = given[:1] if mark[1] == "parametrize" else given
        if not all(map(is_literal, given)):
            return False
        texts = [str(ast.literal_eval(each)) for each in given]
        if mark[1] == "filterwarnings":
            return all(map(_IGNORES.match, texts))
        names = self.marks.parameters if mark[1] == "parametrize" else self.marks.fixtures
        names.update(re.findall(r"\w+", " ".join(texts)))
        return True

    def _is_truth(self, node: ast.expr, local: AbstractSet[str] = _NOTHING) -> bool:
        if isinstance(node, ast.BoolOp):
            return all(self._is_truth(each, local) for each in node.values)
        if isinstance(node, ast.Name):
            return node.id in self.truth_names - local
        if isinstance(node, ast.Call):
            return _parts(node.func)[-1:] == ["startswith"]
        is_a_test = isinstance(node, (ast.Compare, ast.UnaryOp))
        return is_a_test or (is_literal(node) and isinstance(ast.literal_eval(node), bool))


def is_literal(node: ast.expr) -> bool:
    """Whether an expression is written out in full."""
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


def bound_in(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the names that this code assigns or takes as arguments, outside inner scopes."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, (ast.Lambda, *_COMPREHENSIONS)):
            names |= bound_in(ast.iter_child_nodes(node))
    return names


def defaults_of(arguments: ast.arguments) -> list[ast.expr]:
    """Return the default values of a function's arguments."""
    return [*arguments.defaults, *filter(None, arguments.kw_defaults)]


def _parts(node: ast.AST) -> list[str]:
    """Of a name such as `a.b.c`. Empty for any other expression."""
    if isinstance(node, ast.Attribute):
        before = _parts(node.value)
        return before and [*before, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []
