"""`project:`: the team's own code, and what it adds to every stack."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from torchmatrix.errors import InputError
from torchmatrix.families import MOVE_WITH_TORCH
from torchmatrix.files import read_text, tidy
from torchmatrix.matrix.entries import parsed
from torchmatrix.matrix.indexes import (
    FOR_ONE_TORCH,
    Scope,
    combined,
    hashes_of,
    is_for_one_torch,
    project_index,
    united,
)
from torchmatrix.matrix.model import Hashes, Kind, Pin, Project, ProjectIndex, Source, Stack
from torchmatrix.matrix.pins import parse_package
from torchmatrix.matrix.repinning import constrained, names_in
from torchmatrix.matrix.requirements import (
    LARGEST_FILE,
    Line,
    Problem,
    RequirementsFile,
    Role,
    Statement,
    Walk,
    expanded,
    parse_requirement,
)
from torchmatrix.matrix.yaml_nodes import Node
from torchmatrix_probe.redaction import without_credentials

_KEYS = ("requirements", "packages", "setup", "tests", "cases", "indexes", "hashes", "share")
INDEX_FLAGS = ("explicit", "default", "flat", "insecure", "merged")


def read_project(node: Node) -> Project:
    """Read `project:`, and the requirements files that it lists."""
    root = node.file.parent.resolve()
    fields = node.mapping((*_KEYS, "all-cases"))
    items = {key: value.items() for key, value in fields.items() if key in _KEYS}
    requirements = _Requirements(root)
    for item in items.get("requirements", ()):
        if item.text().endswith((".toml", ".lock", ".yml", ".yaml", ".cfg", ".py")):
            raise item.error("only pip's requirements format is read here; export it to that")
        requirements.install(root / _path(item, root))
    for item in items.get("packages", ()):
        requirements.asked.append(parsed(item, lambda text: parse_package(text, root)))
    for item in items.get("cases", ()):
        if not (root / _path(item, root)).is_dir():
            raise item.error(f"cases takes folders; did you mean '{Path(item.text()).parent}'?")
    indexes = [_index(item, root) for item in items.get("indexes", ())]
    indexes += [index for scope in requirements.scopes for index in scope.indexes()]
    return Project(
        root,
        pins=tuple(item for item in requirements.asked if isinstance(item, Pin)),
        sources=tuple(item for item in requirements.asked if isinstance(item, Source)),
        constraints=tuple(requirements.constraints),
        setup=tuple(item.text() for item in items.get("setup", ())),
        tests=tuple(_path(item, root) for item in items.get("tests", ())),
        shared=tuple(_shared(item, root) for item in items.get("share", ())),
        cases=tuple(_path(item, root) for item in items.get("cases", ())),
        all_cases="all-cases" in fields and fields["all-cases"].flag(),
        indexes=combined(indexes),
        hashes=united(requirements.hashes, requirements.scopes),
        hash_files=tuple(root / _path(item, root) for item in items.get("hashes", ())),
        cuda=next((scope.cuda for scope in requirements.scopes if scope.cuda), None),
        notes=tuple(requirements.notes),
    )


def with_project(stack: Stack, project: Project) -> Stack:
    """Add the project's packages and indexes to a stack. The stack's own pins win."""
    if stack.interpreter:  # Nothing is installed into it, but the set-up commands may install.
        return replace(stack, indexes=project.indexes)
    own = names_in(stack)

    def is_overruled(name: str) -> bool:
        return name in own or ("torch" in own and bool(MOVE_WITH_TORCH.fullmatch(name)))

    overruled = [pin for pin in project.pins if is_overruled(pin.name)]
    loosened = [
        replace(pin, text="any", kind=Kind.ANY, specifier="")
        for pin in overruled
        if pin.extras or (pin.name not in own and pin.name.startswith("torch"))
    ]
    kept = {pin.requirement() for pin in stack.pins}
    replaced = [pin.requirement() for pin in overruled if pin.kind is not Kind.ANY]
    replaced = [requirement for requirement in replaced if requirement not in kept]
    note = f"the stack's pins replace the project's {without_credentials(', '.join(replaced))}"
    # A build belongs to the project's torch, and a suffix on that pin says more than a URL does.
    torch = next((pin for pin in project.pins if pin.name == "torch"), None)
    has_its_build = torch and "torch" not in own and "+" not in torch.specifier
    return replace(
        stack,
        cuda=stack.cuda or (project.cuda if has_its_build else None),
        indexes=project.indexes,
        hashes=project.hashes,
        pins=(*stack.pins, *(pin for pin in project.pins if pin not in overruled), *loosened),
        sources=(*stack.sources, *(s for s in project.sources if not is_overruled(s.name))),
        shared=project.shared,
        constraints=tuple(
            text for text in project.constraints if not is_overruled(constrained(text))
        ),
        notes=(*project.notes, *([note] if replaced else [])),
    )


def _index(item: Node, root: Path) -> ProjectIndex:
    fields = item.mapping(("url", "name", "packages", "ignore-error-codes", *INDEX_FLAGS))
    if "url" not in fields:
        raise item.error("an index needs a 'url'")
    if not (index := project_index(fields["url"].text(), root, root)):
        raise item.error("this public index is not needed here; 'cuda:' chooses a build of torch")

    def texts(key: str) -> list[str]:
        return [each.text() for each in fields[key].items()] if key in fields else []

    def is_on(key: str) -> bool:
        return key in fields and fields[key].flag()

    if not all(re.fullmatch("[0-9]{3}", code) for code in texts("ignore-error-codes")):
        raise fields["ignore-error-codes"].error("give HTTP statuses, such as [403]")
    return replace(
        index,
        name=fields["name"].text() if "name" in fields else "",
        packages=tuple(map(canonicalize_name, texts("packages"))),
        is_explicit=is_on("explicit"),
        is_default=is_on("default"),
        is_flat=is_on("flat"),
        is_insecure=is_on("insecure"),
        is_merged=is_on("merged"),
        ignored_codes=tuple(map(int, texts("ignore-error-codes"))),
    )


def _shared(item: Node, root: Path) -> Path:
    path = (root / _path(item, root)).resolve()
    if root.is_relative_to(path):
        raise item.error("share takes a folder of data, and not the project itself")
    return path


def _path(item: Node, root: Path) -> str:
    if not (root / item.text()).exists():
        raise item.error(f"'{item.text()}' does not exist; paths start from {root}")
    return item.text()


@dataclass
class _Requirements:
    root: Path
    asked: list[Pin | Source] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    hashes: list[Hashes] = field(default_factory=list)
    scopes: list[Scope] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    walk: Walk = field(default_factory=Walk)

    def install(self, path: Path) -> None:
        """Add a file that the matrix lists. Each has its own index options."""
        self.scopes.append(Scope())
        if (key := (os.path.realpath(path), Role.REQUIRED)) in self.walk.opened:
            return
        self.walk.opened.add(key)
        for step in self.walk.file(RequirementsFile(path, tidy(read_text(path, LARGEST_FILE)))):
            if isinstance(step, Problem) and not step.is_a_cycle:
                raise _error(step, f"{step.reason}: {step.text}")
            if isinstance(step, Statement):
                try:
                    self._take(step.line, step.file.path or path, step.number, step.file.role)
                except ValueError as error:
                    raise _error(step, str(error)) from None

    def _take(self, line: Line, file: Path, number: int, role: Role) -> None:
        place, scope = f"{file.name}:{number}", self.scopes[-1]
        for option, value in line.index_options:
            scope.take(option, value, file.parent, self.root)
            self.notes += [f"{place}: {value} {FOR_ONE_TORCH}"] if is_for_one_torch(value) else []
        if not line.requirement:
            return
        item, meant = parse_requirement(expanded(line.requirement), self.root, line.is_editable)
        self.notes += [f"{place}: pip would not take this; it is read as {meant}"] if meant else []
        self.hashes += [hashes_of(item, line.sha256)] if line.sha256 else []
        if role is Role.REQUIRED:
            self.asked.append(item)
            scope.packages.append(item.name)
        elif isinstance(item, Pin):
            self.constraints.append(item.requirement())


def _error(step: Statement | Problem, message: str) -> InputError:
    return InputError(without_credentials(f"{step.file.path}:{step.number}: {message}"))
