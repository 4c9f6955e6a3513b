"""What a case imports before it does anything else, which is all that its server may preload.

More would change what is measured: with fvcore loaded first, a patch to torch comes too late.
"""

from __future__ import annotations

import ast
import os
import re
import sys
from functools import lru_cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Iterator, Sequence

# Ends an import that the case makes later, or within another. If it fails, the case will say so.
OPTIONAL = "  # if it can"
# transformers loads lazily. Asking it for any model starts with this, which takes most of the time.
_MODELLING = f"import transformers.modeling_utils{OPTIONAL}"
_A_MODEL = re.compile(r"(?!Auto)\w+(Model|For[A-Z]\w+)\Z|Trainer\Z")
_START_WITH_TORCH = ("torchvision", "timm", "detectron2")
_HARMLESS_DECORATORS = ("case", "parametrize", "fixture", "xfail", "skip")
_HARMLESS_FIXTURES = ("tmp_path", "tmp_path_factory", "monkeypatch", "start_ranks")


class Preamble:
    """The imports that loading some files starts with, and whether loading does nothing else."""

    def __init__(self, modules: Sequence[ast.Module], folders: Sequence[Path]) -> None:
        self._folders = folders
        self.statements: list[str] = []
        body = [node for module in modules for node in module.body]
        self._is_inert = self._follow(body, self.statements, at_the_top=True) is None
        self.imports_nothing = self._is_inert and not self.statements
        self._defined = {node.name for node in body if isinstance(node, ast.FunctionDef)}

    def of_case(self, name: str, function: ast.FunctionDef) -> tuple[str, ...]:
        """Return the import statements that a fork server may run ahead of this case."""
        statements = list(self.statements)
        if _starts_ranks(self._first_statement(name, function, statements)):
            statements.append("import torch")
        return tuple(dict.fromkeys(statements))

    def may_fork_ranks(self, name: str, function: ast.FunctionDef) -> bool:
        """Whether the case starts its ranks first of all, so that forks inherit no state."""
        return _starts_ranks(self._first_statement(name, function, []))

    def _first_statement(
        self, name: str, function: ast.FunctionDef, statements: list[str]
    ) -> ast.stmt | None:
        """None where a fixture, a class or the file itself could act before the function does."""
        arguments = [each.arg for each in (*function.args.args, *function.args.kwonlyargs)]
        fixtures = [each for each in arguments if each not in _parameters(function)]
        harmless = all(f in _HARMLESS_FIXTURES and f not in self._defined for f in fixtures)
        if self._is_inert and harmless and "::" not in name:
            return self._follow(function.body, statements, at_the_top=False)
        return None

    def _follow(
        self, body: Sequence[ast.stmt], statements: list[str], at_the_top: bool
    ) -> ast.stmt | None:
        """Add the imports up to the first statement that may do something, and return that."""
        for node in body:
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                for package, steps in _steps(node):
                    if not package or any(_holds(folder, package) for folder in self._folders):
                        return node
                    statements += (
                        [f"import torch{OPTIONAL}"] if package in _START_WITH_TORCH else []
                    )
                    statements += [] if _is_scaffolding(package) else steps
            elif not (_is_text(node) or (at_the_top and _only_defines(node))):
                return node
        return None


def _parameters(function: ast.FunctionDef) -> list[str]:
    """The arguments that parametrize fills with plain values."""
    names = []
    for call in function.decorator_list:
        if isinstance(call, ast.Call) and _is_harmless_call(call, ["parametrize"]):
            is_direct = len(call.args) == 2 and all(k.arg != "indirect" for k in call.keywords)
            names += re.findall(r"\w+", str(ast.literal_eval(call.args[0]))) if is_direct else []
    return names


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


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and _is_literal(node.value)


def _only_defines(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign):
        names = [target.id for target in node.targets if isinstance(target, ast.Name)]
        is_for_pytest = any(name.startswith(("pytest", "collect_")) for name in names)
        return len(names) == len(node.targets) and not is_for_pytest and _is_literal(node.value)
    if isinstance(node, ast.Expr):
        return _is_harmless_call(node.value, ["known_failure"])
    if isinstance(node, ast.FunctionDef):
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        return (
            not re.match(r"pytest_|set_?[uU]p", node.name)
            and all(map(_is_literal, defaults))
            and all(_is_harmless_call(each, _HARMLESS_DECORATORS) for each in node.decorator_list)
        )
    return False


def _is_harmless_call(node: ast.expr, names: Sequence[str]) -> bool:
    if isinstance(node, ast.Call):
        values = [*node.args, *(word.value for word in node.keywords)]
        if any(word.arg in ("autouse", "name") for word in node.keywords):
            return False
        return all(map(_is_literal, values)) and _is_harmless_call(node.func, names)
    return (getattr(node, "attr", None) or getattr(node, "id", None)) in names


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True
