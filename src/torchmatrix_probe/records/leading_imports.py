"""What a case imports before it does anything else, which is all that its server may preload.

More would change what is measured: with fvcore loaded first, a patch to torch comes too late.
"""

from __future__ import annotations

import ast
import os
import re
import sys
from dataclasses import dataclass
from functools import lru_cache
from importlib.machinery import PathFinder
from itertools import takewhile
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from torchmatrix_probe.records.plain_code import (
    RECEIVERS,
    Marks,
    Scope,
    bound_in,
    defaults_of,
    is_literal,
)

# Ends an import that the case makes later, or within another. If it fails, the case will say so.
OPTIONAL = "  # if it can"
# transformers loads lazily. Asking it for any model starts with this, which takes most of the time.
_MODELLING = f"import transformers.modeling_utils{OPTIONAL}"
_A_MODEL = re.compile(r"(?!Auto)\w+(Model|For[A-Z]\w+)\Z|Trainer\Z")
_START_WITH_TORCH = ("torchvision", "timm", "detectron2")
_HARMLESS_FIXTURES = ("tmp_path", "tmp_path_factory", "monkeypatch", "request", "start_ranks")
# pytest or Python looks these up by name, and acts on what it finds.
_SPECIAL = re.compile(r"pytest_|collect_|__(?!all__)\w+__\Z")
_SET_UP = re.compile(r"setup(_module|_function|_class|_method)?\Z|setUp")
_AS_A_SCRIPT = ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)


@dataclass(frozen=True, eq=False)
class _Fixture:
    """A fixture, or another function that pytest may call before a test."""

    function: ast.FunctionDef
    # Its file's.
    scope: Scope
    # The start of the names of the tests that see it, such as `TestModel::`.
    within: str
    # Empty if it is no fixture.
    name: str = ""
    is_automatic: bool = False

    @property
    def is_plain(self) -> bool:
        body = self.function.body
        yields = [isinstance(getattr(node, "value", None), ast.Yield) for node in body]
        set_up = body[: yields.index(True) + 1] if any(yields) else body
        gets_code = "start_ranks" in _arguments(self.function)
        return not gets_code and self.scope.is_plain_body(self.function, set_up)


class Preamble:
    """The imports that loading some files starts with, and whether loading does nothing else."""

    def __init__(
        self, modules: Sequence[ast.Module], folders: Sequence[Path], is_bare: bool = False
    ) -> None:
        self._folders, self._is_bare = folders, is_bare
        self.statements: list[str] = []
        self._marks = Marks()
        self._fixtures: list[_Fixture] = []
        self._scopes = [Scope(self._marks) for _ in modules]
        self._is_inert = all(
            self._load(node, scope, scope, within="")
            for module, scope in zip(modules, self._scopes)
            for node in module.body
        )
        imported = [name for scope in self._scopes for name in scope.imported.values()]
        for scope in self._scopes:
            scope.may_write = not any(name.startswith("pathlib") for name in imported)
        # Whether the files import no library, and nothing in them adds tests to those written out.
        self.is_evident = (
            self._is_inert
            and not (self.statements or self._fixtures)
            and all(_is_written_out(node) for module in modules for node in module.body)
        )

    def of_case(self, name: str, function: ast.FunctionDef) -> tuple[str, ...]:
        """Return the import statements that a fork server may run ahead of this case."""
        ways = []
        for first, scope in self._first_to_act(name, function):
            ways.append(list(self.statements))
            self._follow(first.body, scope, ways[-1])
        common = takewhile(lambda steps: len(set(steps)) == 1, zip(*ways or [self.statements]))
        for_ranks = ["import torch"] if self.may_fork_ranks(name, function) else []
        return tuple(dict.fromkeys([*(steps[0] for steps in common), *for_ranks]))

    def may_fork_ranks(self, name: str, function: ast.FunctionDef) -> bool:
        """Whether the case starts its ranks first of all, so that forks inherit no state."""
        # Even a plain fixture may fill a global, which a rank that is not forked finds empty.
        if self._fixtures or "::" in name or not self._first_to_act(name, function):
            return False
        return _starts_ranks(self._follow(function.body, self._scopes[-1], []))

    def _first_to_act(
        self, name: str, test: ast.FunctionDef
    ) -> list[tuple[ast.FunctionDef, Scope]]:
        """The test, or each fixture that may be the first to do more than plain code does.

        None where that cannot be told.
        """
        if not self._is_inert:
            return []
        seen = [each for each in self._fixtures if name.startswith(each.within)]
        automatic = [each.name for each in seen if each.is_automatic]
        used = self._needed([*automatic, *_arguments(test)], seen)
        # Which tests a mark applies to is not followed, so these may run or not.
        marked = self._marks.fixtures | (self._marks.parameters & {each.name for each in seen})
        possible = self._needed(marked, seen)
        if used is None or possible is None:
            return []
        if not all(each.is_plain for each in seen if each in possible or not each.name):
            return []
        acting = {each for each in used if not each.is_plain}
        first = [
            (each.function, each.scope)
            for each in acting
            if not acting & (self._needed(_arguments(each.function), seen) or set())
        ]
        return first if acting else [(test, self._scopes[-1])]

    def _needed(self, names: Iterable[str], seen: Sequence[_Fixture]) -> set[_Fixture] | None:
        """These fixtures and all that they ask for. None if one is not ours, or is overridden."""
        needed: set[_Fixture] = set()
        waiting = list(names)
        for name in waiting:
            found = [each for each in seen if each.name == name]
            if len(found) > 1 or any(name in scope.imported for scope in self._scopes):
                return None
            if not (found or name in _HARMLESS_FIXTURES or name in self._marks.parameters):
                return None
            if found and found[0] not in needed:
                needed.add(found[0])
                waiting += _arguments(found[0].function)
        return needed

    def _follow(
        self, body: Sequence[ast.stmt], scope: Scope, statements: list[str]
    ) -> ast.stmt | None:
        """Add the imports up to the first statement that may do something, and return that."""
        scope = scope.inner()
        for node in body:
            is_text = isinstance(node, ast.Expr) and is_literal(node.value)
            imported = self._as_import(node, scope)
            if not (is_text or (imported and self._preload(imported, statements))):
                return node
            for name, source in _bound_by(imported) if imported else ():
                scope.imported[name] = source
        return None

    def _as_import(self, node: ast.stmt, scope: Scope) -> ast.Import | ast.ImportFrom | None:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return node
        # A bare case is given the error of an import that failed in its server, and cannot skip.
        return None if self._is_bare else _import_or_skip(node, scope)

    def _preload(self, node: ast.Import | ast.ImportFrom, statements: list[str]) -> bool:
        """Add an import's steps. False if it is of the user's own files."""
        for package, steps in _steps(node):
            if not package or any(_holds(folder, package) for folder in self._folders):
                return False
            statements += [f"import torch{OPTIONAL}"] if package in _START_WITH_TORCH else []
            statements += [] if _is_scaffolding(package) else steps
        return True

    def _load(self, node: ast.stmt, scope: Scope, file: Scope, within: str) -> bool:
        """Note what a statement of a file or a class defines. False if it may do more."""
        imported = self._as_import(node, scope)
        if imported:
            return self._preload(imported, self.statements) and all(
                name != "*" and _is_ordinary(name) and scope.bind(name, is_plain=False, source=it)
                for name, it in _bound_by(imported)
            )
        if isinstance(node, ast.FunctionDef):
            return self._define(node, scope, file, within)
        if isinstance(node, ast.ClassDef):
            return self._define_class(node, scope, file, within)
        if _is_a_record(node, scope) or _is_only_for_a_script(node):
            return True
        return all(map(_is_ordinary, bound_in([node]))) and scope.runs_plainly(node)

    def _define(self, node: ast.FunctionDef, scope: Scope, file: Scope, within: str) -> bool:
        annotated = filter(None, [node.args, node.returns])
        defaults = defaults_of(node.args)
        if (
            (_SPECIAL.match(node.name) and (not within or within.startswith("Test")))
            or not all(map(scope.is_plain, defaults))
            or any(isinstance(each, ast.Call) for part in annotated for each in ast.walk(part))
            or not all(map(scope.only_labels, node.decorator_list))
        ):
            return False
        for decorator in node.decorator_list:
            if scope.dotted(getattr(decorator, "func", decorator)) == "pytest.fixture":
                given = {word.arg: word.value for word in getattr(decorator, "keywords", ())}
                name = ast.literal_eval(given["name"]) if "name" in given else None
                is_automatic = "autouse" in given and bool(ast.literal_eval(given["autouse"]))
                self._fixtures.append(_Fixture(node, file, within, name or node.name, is_automatic))
        if _SET_UP.match(node.name):
            self._fixtures.append(_Fixture(node, file, within))
        is_a_helper = not (within or node.decorator_list or node.name.startswith("test"))
        return scope.bind(node.name, is_plain=is_a_helper and scope.is_plain_body(node, node.body))

    def _define_class(self, node: ast.ClassDef, scope: Scope, file: Scope, within: str) -> bool:
        bases = {scope.dotted(base) for base in node.bases} - {"object"}
        inner, within = scope.inner(), f"{within}{node.name}::"
        if bases:  # A TestCase calls many of its own methods before a test.
            self._fixtures += [
                _Fixture(each, file, within)
                for each in node.body
                if isinstance(each, ast.FunctionDef) and not re.match("test|tearDown", each.name)
            ]
        return (
            bases <= {"unittest.TestCase"}
            and not node.keywords
            and all(map(scope.only_labels, node.decorator_list))
            and all(self._load(each, inner, file, within) for each in node.body)
            and scope.bind(node.name, is_plain=False)
        )


def _arguments(function: ast.FunctionDef) -> list[str]:
    """Those that pytest fills."""
    given = function.args
    required = given.args[: len(given.args) - len(given.defaults)]
    required += [each for each, default in zip(given.kwonlyargs, given.kw_defaults) if not default]
    return [each.arg for each in required if each.arg not in RECEIVERS]


def _import_or_skip(node: ast.stmt, scope: Scope) -> ast.Import | None:
    """The import that `x = pytest.importorskip("x")` makes."""
    call = node.value if isinstance(node, (ast.Expr, ast.Assign)) else None
    if not (isinstance(call, ast.Call) and scope.dotted(call.func) == "pytest.importorskip"):
        return None
    if len(call.args) != 1 or call.keywords or not is_literal(call.args[0]):
        return None
    module = str(ast.literal_eval(call.args[0]))
    names = [getattr(target, "id", "") for target in getattr(node, "targets", ())]
    if not all(part.isidentifier() for part in (*names, *module.split("."))):
        return None
    return ast.Import([ast.alias(module, name) for name in names or [None]])


def _bound_by(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """Each name, and the dotted name that it stands for."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, f"{node.module}.{alias.name}"
        else:
            package = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (package, package)


def _is_ordinary(name: str) -> bool:
    return not (_SPECIAL.match(name) or _SET_UP.match(name))


def _is_a_record(node: ast.stmt, scope: Scope) -> bool:
    call = node.value if isinstance(node, ast.Expr) else None
    return (
        isinstance(call, ast.Call)
        and scope.dotted(call.func) == "torchmatrix_probe.known_failure"
        and all(map(is_literal, [*call.args, *(word.value for word in call.keywords)]))
    )


def _is_only_for_a_script(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and not node.orelse and ast.dump(node.test) == _AS_A_SCRIPT


def _is_written_out(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign):
        return is_literal(node.value)
    return isinstance(node, (ast.Import, ast.ImportFrom, ast.Expr, ast.FunctionDef))


def _starts_ranks(node: ast.stmt | None) -> bool:
    """Whether start_ranks is the first thing that this statement calls."""
    if not isinstance(node, (ast.Expr, ast.Assign)):
        return False
    calls = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
    innermost = [c for c in calls if sum(isinstance(n, ast.Call) for n in ast.walk(c)) == 1]
    return [getattr(call.func, "id", "") for call in innermost] == ["start_ranks"]


def _steps(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, list[str]]]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            package = alias.name.partition(".")[0]
            yield package, [f"import {package}", f"import {alias.name}"]
        return
    package = "" if node.level else (node.module or "").partition(".")[0]
    names = [alias.name for alias in node.names]
    models = node.module == "transformers" and any(map(_A_MODEL.match, names))
    within = [_MODELLING] if models else []
    yield package, [f"import {package}", *within, f"from {node.module} import {', '.join(names)}"]


def _holds(folder: Path, package: str) -> bool:
    """A folder with no __init__.py, such as cases/torch, does not hide an installed package."""
    return (folder / f"{package}.py").exists() or (folder / package / "__init__.py").exists()


@lru_cache(maxsize=None)
def _is_scaffolding(package: str) -> bool:
    """Ours, or the standard library's: when these are imported makes no difference."""
    if package in ("torchmatrix_probe", "pytest", *sys.builtin_module_names):
        return True
    library = os.path.dirname(os.__file__)
    found = PathFinder.find_spec(package, [library, os.path.join(library, "lib-dynload")])
    return package != "distutils" and found is not None  # setuptools replaces that one.
