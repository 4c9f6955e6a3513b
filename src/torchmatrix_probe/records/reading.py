"""Read the records in case files, without running them."""

from __future__ import annotations

import ast
import difflib
import inspect
import os
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import torchmatrix_probe
from torchmatrix_probe.records import conditions, ranges, when
from torchmatrix_probe.records.cases import Case, KnownFailure, canonical_name
from torchmatrix_probe.records.fixes import read_fix
from torchmatrix_probe.records.leading_imports import OPTIONAL, Preamble

_ID = re.compile(r"[a-z0-9][a-z0-9.-]*\Z")
_NOT_SEARCHED = {"__pycache__", "node_modules", "venv"}


class RecordError(Exception):
    """A case file that cannot be read. The message names the file and line."""


def read_directory(root: Path, *, to_run: bool = True) -> list[Case]:
    """Every case that the source of the files under `root` shows."""
    cases: dict[str, Case] = {}
    for file in case_files(root):
        for case in read_file(file, root) if to_run else records_in(file, root):
            twin = cases.setdefault(case.id, case)
            if twin is not case:
                raise RecordError(f"{case.node}: the id '{case.id}' is taken by {twin.node}")
    for case in cases.values():
        for blocker in case.blocked_by:
            if blocker not in cases or cases[blocker].blocked_by:
                raise RecordError(
                    f"{case.node}: blocked_by must name a case that has no blocked_by of its "
                    f"own, and '{blocker}' is not one"
                )
    _check_exchanges(list(cases.values()))
    return list(cases.values())


def read_file(file: Path, root: Path) -> list[Case]:
    """Read a file's cases from its source, with the imports that each may have preloaded."""
    module = parse(file)
    failure = _known_failure(module, file, checks_patterns=True)
    under_pytest, alone = preamble_of(file, root), preamble_of(file, root, is_bare=True)
    cases = []
    for name, function in functions_to_test(module.body):
        case = _case(function, plain_case(file, name, root), failure)
        preamble = alone if case.bare else under_pytest
        imports = (*preamble.of_case(name, function), *case.imports)
        forks_ranks = preamble.may_fork_ranks(name, function)
        cases.append(replace(case, imports=imports, forks_ranks=forks_ranks))
    return cases


def records_in(file: Path, root: Path) -> list[Case]:
    """Read a file's records only, which is much quicker than `read_file`."""
    module = parse(file)
    failure = _known_failure(module, file, checks_patterns=False)
    functions = functions_to_test(module.body)
    return [_case(function, plain_case(file, name, root), failure) for name, function in functions]


def parse(file: Path) -> ast.Module:
    """Parse a file of cases, or raise RecordError with the place of the fault."""
    try:
        return parse_source(file.read_bytes(), str(file))
    except SyntaxError as error:
        raise RecordError(f"{file}:{error.lineno or 1}: {error.msg}") from None
    except (OSError, ValueError) as error:
        raise RecordError(f"{file}: {error}") from None


def preamble_of(file: Path, root: Path, is_bare: bool = False) -> Preamble:
    """Return the leading imports of a file, after those of its packages and conftests."""
    folders = [folder for folder in reversed(file.parents) if folder not in root.parents]
    names = ["__init__.py"] if is_bare else ["__init__.py", "conftest.py"]
    first = [folder / name for folder in folders for name in names]
    try:
        modules = [parse(each) for each in (*first, file) if each.exists()]
        return Preamble(modules, folders, is_bare)
    except RecordError:  # pytest will say what is wrong with it, as a verdict.
        return Preamble([ast.parse("unknown()")], folders)


@lru_cache(maxsize=512)
def parse_source(source: bytes, name: str) -> ast.Module:
    """Parse Python source, once for each content."""
    return ast.parse(source, name)


def plain_case(file: Path, name: str, root: Path) -> Case:
    """A pytest function with no record: it is known by its node id, and expected to pass."""
    relative = Path(os.path.relpath(file, root)).as_posix()
    return Case(id=f"{relative}::{name}" if name else relative, file=file, name=name)


def collected_case(file: Path, name: str, root: Path, known: Case | None, is_marked: bool) -> Case:
    """The case for a node that pytest collected, which may be parametrized or generated."""
    if known:
        case = replace(known, id=known.id + name[len(known.name) :], name=name)
    else:
        case = replace(plain_case(file, name, root), imports=preamble_of(file, root).statements)
    if is_marked and not case.has_record:
        advice = "write it as @case(...) on a top-level function, or a method of a Test class"
        return replace(case, problem=f"its record cannot be read from the source; {advice}")
    return case


def file_of(node: Any) -> Path:
    """Return the file of a pytest item or collector. `path` came with pytest 7."""
    return Path(str(getattr(node, "path", None) or node.fspath))


def is_marked(item: object) -> bool:
    """Whether a pytest item's function carries @case."""
    return hasattr(getattr(item, "function", None), "torchmatrix_case")


def case_files(root: Path) -> Iterator[Path]:
    """Yield the files under `root` that pytest would collect by default."""
    for path in sorted(root.iterdir()):
        if path.is_dir():
            hidden = path.name.startswith(".") or path.name in _NOT_SEARCHED
            if not (hidden or path.is_symlink() or (path / "pyvenv.cfg").exists()):
                yield from case_files(path)
        elif path.match("test_*.py") or path.match("*_test.py"):
            yield path


def functions_to_test(body: list[ast.stmt], prefix: str = "") -> list[tuple[str, ast.FunctionDef]]:
    """Return each test function and method, with its name in a node id."""
    found = []
    for node in body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            found.append((prefix + node.name, node))
        elif isinstance(node, ast.ClassDef) and node.name.startswith("Test"):
            found += functions_to_test(node.body, f"{prefix}{node.name}::")
    return found


def _known_failure(module: ast.Module, file: Path, checks_patterns: bool) -> KnownFailure | None:
    statements = [node.value for node in module.body if isinstance(node, ast.Expr)]
    calls = _calls_to("known_failure", statements)
    if not calls:
        return None
    place = f"{file}:{calls[-1].lineno}"
    if len(calls) > 1:
        raise RecordError(f"{place}: a file holds one known_failure(); move this one to its own")
    given = _arguments(calls[0], torchmatrix_probe.known_failure, place)
    try:
        given["fixes"] = tuple(map(read_fix, given.get("fixes", ())))
    except ValueError as error:
        raise RecordError(f"{place}: fixes: {error}") from None
    failure = KnownFailure(**given)
    _check_id(failure.id, place)
    for pin in failure.move:
        _need(pin, place)
    for text in failure.when:
        try:
            test = when.parse(text)
        except ValueError as error:
            raise RecordError(f"{place}: '{text}' in when: {error}") from None
        _check_pattern("pattern in when", test.pattern, place)
    if not checks_patterns:
        return failure
    _check_pattern("signature", failure.signature, place)
    signs = ("context", "unless", "confirmed_by", "stall_signs", "plain_form")
    for name in ("wordings", "fragments", *signs):
        for pattern in getattr(failure, name):
            _check_pattern(f"pattern in {name}", pattern, place)
    return failure


def _check_pattern(what: str, pattern: str, place: str) -> None:
    try:
        matches_anything = re.search(pattern, "")
    except re.error as error:
        raise RecordError(f"{place}: {what} is not a regular expression: {error}") from None
    if matches_anything:
        raise RecordError(f"{place}: this {what} would match every failure")


def _case(function: ast.FunctionDef, plain: Case, failure: KnownFailure | None) -> Case:
    plain = replace(plain, title=(ast.get_docstring(function) or "").partition("\n")[0])
    place = f"{plain.file}:{function.lineno}"
    if any(_name_of(decorator) == "case" for decorator in function.decorator_list):
        raise RecordError(f"{place}: write @case(), with the brackets")
    calls = _calls_to("case", function.decorator_list)
    if not calls:
        return plain
    place = f"{plain.file}:{calls[0].lineno}"
    given = _arguments(calls[0], torchmatrix_probe.case, place)
    case_id = _case_id(given.pop("id", ""), given.pop("variant", ""), failure, place) or plain.id
    needs = dict(_need(text, place) for text in given.get("needs", ()))
    given["needs"] = [name for name in needs if name != "python" and ":" not in name]
    given["ranges"] = {name: within for name, within in needs.items() if within}
    modules = given.pop("preload", ())
    if not all(part.isidentifier() for module in modules for part in module.split(".")):
        raise RecordError(f"{place}: preload takes names of modules, such as 'torch._dynamo'")
    given["imports"] = [f"import {name}{OPTIONAL}" for name in modules]
    case = replace(plain, id=case_id, failure=failure, has_record=True, **given)
    _check_conditions(case, place)
    takes_more = function.args.args or len(function.decorator_list) > 1
    if case.bare and takes_more:
        raise RecordError(f"{place}: a bare case runs without pytest: no fixtures, no marks")
    return case


def _need(text: str, place: str) -> tuple[str, str]:
    name, within = ranges.split(text)
    if not name or (within and not ranges.is_range(within)):
        raise RecordError(f"{place}: '{text}' is not a package such as 'timm' or 'torch>=2.0'")
    return canonical_name(name), within


def _check_exchanges(cases: Sequence[Case]) -> None:
    written = [case.writes for case in cases]
    for case in cases:
        name = case.writes or case.reads
        if (case.writes and case.reads) or (name and not re.match(r"\w[\w.-]*\Z", name)):
            advice = "give writes or reads, with a plain file name such as 'model.pt'"
            raise RecordError(f"{case.node}: {advice}")
        if name and written.count(name) != 1:
            count = written.count(name)
            raise RecordError(f"{case.node}: one case must write '{name}', and {count} do")


def _case_id(own_id: str, variant: str, failure: KnownFailure | None, place: str) -> str:
    stem = own_id or (failure.id if failure else "")
    if variant and not stem:
        raise RecordError(f"{place}: a variant needs id=, or a known_failure() in the file")
    for part in filter(None, (own_id, variant)):
        _check_id(part, place)
    return f"{stem}[{variant}]" if variant else stem


def _check_id(text: str, place: str) -> None:
    if not _ID.match(text):
        raise RecordError(f"{place}: '{text}' must be lower-case letters, digits, dots and dashes")


def _check_conditions(case: Case, place: str) -> None:
    if case.fails_on and not case.failure:
        raise RecordError(f"{place}: fails_on needs a known_failure() in the file")
    for condition in case.fails_on:
        for name, value in condition.items():
            if name not in conditions.NAMED and not ranges.is_range(value):
                raise RecordError(f"{place}: '{value}' is not a range such as '>=1.9,<1.11' or '*'")


def _name_of(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute) and _name_of(node.value) == "torchmatrix_probe":
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def _calls_to(name: str, nodes: Sequence[ast.expr]) -> list[ast.Call]:
    return [node for node in nodes if isinstance(node, ast.Call) and _name_of(node.func) == name]


def _arguments(call: ast.Call, function: Callable[..., object], place: str) -> dict[str, Any]:
    signature = _signature_of(function)
    try:
        positional = [ast.literal_eval(node) for node in call.args]
        named = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    except (ValueError, TypeError):
        raise RecordError(
            f"{place}: a record is read, not run, so it holds only literals"
        ) from None
    for name in named:
        if name not in signature.parameters:
            close = difflib.get_close_matches(name, signature.parameters, n=1)
            hint = f"; did you mean '{close[0]}'?" if close else ""
            raise RecordError(f"{place}: {function.__name__}() takes no '{name}'{hint}")
    try:
        given = dict(signature.bind(*positional, **named).arguments)
    except TypeError as error:
        raise RecordError(f"{place}: {function.__name__}(): {error}") from None
    for name, value in given.items():
        wanted, fits = _TYPES[signature.parameters[name].annotation]
        if not fits(value):
            raise RecordError(f"{place}: {name} must be {wanted}")
    return given


_signature_of = lru_cache(maxsize=None)(inspect.signature)


def _all_text(values: Any) -> bool:
    return all(isinstance(value, str) for value in values)


_TYPES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "str": ("a string", lambda value: isinstance(value, str)),
    "int": ("a whole number", lambda value: isinstance(value, int)),
    "bool": ("True or False", lambda value: isinstance(value, bool)),
    "Sequence[str]": (
        "a list of strings",
        lambda value: isinstance(value, (list, tuple)) and _all_text(value),
    ),
    "Sequence[Mapping[str, str]]": (
        'a list such as [{"torch": ">=1.9"}]',
        lambda value: (
            isinstance(value, (list, tuple))
            and all(isinstance(item, dict) and _all_text([*item, *item.values()]) for item in value)
        ),
    ),
}
