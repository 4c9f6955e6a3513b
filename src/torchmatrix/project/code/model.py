"""What a scan of a project's code holds: its uses of other packages, and its version tests."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from torchmatrix.findings import Location, Unchecked
from torchmatrix_probe.scripts.function_facts import INSTANCE as INSTANCE
from torchmatrix_probe.scripts.function_facts import STAR as STAR

Kind = Literal["import", "attribute", "call", "base", "test", "assignment"]


class Lookup(NamedTuple):
    """How the code gets to a name, and how it calls it."""

    route: tuple[str, ...]
    # How many leading steps must be modules, and how many an import statement took.
    modules: int
    imported: int
    # None when it is not called. With `*arguments` or `**keywords`, the call is not complete.
    positional: int | None = None
    keywords: tuple[str, ...] = ()
    is_complete: bool = True

    @property
    def name(self) -> str:
        """The route as a dotted name."""
        return dotted(self.route)

    def then(self, *steps: str) -> "Lookup":
        """The same route, with more steps."""
        return Lookup(self.route + steps, self.modules, self.imported)


def dotted(route: Sequence[str]) -> str:
    """Join the steps of a route that are names."""
    return ".".join([step for step in route if step != INSTANCE and step != STAR])


class Reference(ast.expr):
    """An imported name inside a test. Linking points it at a package, a value, or nothing."""

    def __init__(self, lookup: Lookup) -> None:
        self.lookup: Lookup | None = lookup
        self.spelling = lookup.name
        self.value: ast.expr | None = None


class Works(ast.expr):
    """A test: none of these fails. Unless it is exact, other things could fail too."""

    def __init__(self, references: list[Reference], is_exact: bool = True) -> None:
        self.references, self.is_exact = references, is_exact


# Tests that always hold. They mark the uses of a name whose import may fail in a `try` with no
# other import to fall back on, which leaves the name unbound, or None.
UNBOUND, LEFT_NONE = ast.Constant(True), ast.Constant(True)


class Guard(NamedTuple):
    """The conditions and the `try` blocks around a piece of code."""

    # All must hold for the code to run.
    tests: tuple[ast.expr, ...] = ()
    catches: frozenset[str] = frozenset()


class Branch(NamedTuple):
    """Lines that run only if a test of the environment holds."""

    lines: range
    guard: Guard


Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Place(NamedTuple):
    """What surrounds a piece of code. The fields are those of a use."""

    guard: Guard
    in_function: bool
    around: tuple[Definition, ...]
    call: ast.Call | None


class Use(NamedTuple):
    """One place where the code takes a name from another package."""

    lookup: Lookup
    location: Location
    kind: Kind
    guard: Guard = Guard()
    # Otherwise it runs when its module is imported.
    in_function: bool = False
    # The classes and functions that it is in, from the outermost, and the call that it makes.
    around: tuple[Definition, ...] = ()
    call: ast.Call | None = None
    # Of a use through a variable or a result: how many steps of its route are written elsewhere.
    followed: int = 0

    @property
    def name(self) -> str:
        return self.lookup.name

    @property
    def keywords(self) -> tuple[str, ...]:
        return self.lookup.keywords

    @property
    def file(self) -> str:
        return self.location.file

    @property
    def line(self) -> int:
        return self.location.line

    def nearby(self, line: int) -> Location:
        """Another line of its code. A notebook's lines are those of its JSON, so there it stays."""
        return self.location if self.location.cell else Location(self.file, line)


class Command(NamedTuple):
    """A `python -m` in a script or a page. It is located at the module's name."""

    location: Location
    text: str


class Gate(NamedTuple):
    """A test of the environment, such as a comparison of versions, that may guard other code."""

    test: ast.expr
    written: ast.expr
    location: Location
    guard: Guard
    # What the code raises unless the test holds. Empty for a test that only chooses a branch.
    raises: str = ""


@dataclass(frozen=True)
class Scan:
    """All that was found in a project's code."""

    root: Path
    files: Sequence[str]
    # Of other packages and of the standard library, in the order of files and lines.
    uses: Sequence[Use]
    gates: Sequence[Gate]
    # Each imported top-level module of another package, with its least guarded import.
    modules: Mapping[str, Use]
    # Imported, and the project's own. They are never looked up.
    own: frozenset[str]
    # Of `modules`, those that the project also has in a folder that is not known to be on its path.
    maybe_own: frozenset[str]
    # The Python in each file.
    texts: Mapping[str, str]
    # The C++ and CUDA files.
    native_files: Sequence[str]
    # Modules that a script, a page or a notebook runs with `python -m`.
    commands: Mapping[str, Sequence[Command]]
    unread: Sequence[Unchecked]
    # For each of the project's files, those of its files that import it.
    importers: Mapping[str, set[str]] = field(default_factory=dict)
    branches: Mapping[str, Sequence[Branch]] = field(default_factory=dict)
    # The scripts and pages that may hold command lines.
    with_commands: Sequence[str] = ()
    # Each import of the project's own modules, with a file that it runs.
    own_imports: Sequence[tuple[Use, str]] = ()

    def guard_at(self, place: Location) -> Guard:
        """The guard of the innermost branch around a line of a plain Python file."""
        around = [it for it in self.branches.get(place.file, ()) if place.line in it.lines]
        return min(around, key=lambda it: len(it.lines)).guard if around else Guard()

    def run_together(self, one: str, other: str) -> bool:
        """Whether some file is, or comes to import, each of the two."""
        reaching = [[one], [other]]
        for files in reaching:
            for file in files:
                files += self.importers.get(file, set()).difference(files)
        return not set(reaching[0]).isdisjoint(reaching[1])

    @cached_property
    def by_file(self) -> Mapping[str, Sequence[Use]]:
        """The uses in each file."""
        return {file: list(uses) for file, uses in groupby(self.uses, lambda use: use.file)}

    @cached_property
    def by_package(self) -> Mapping[str, Mapping[str, Sequence[Use]]]:
        """By top-level module, and then by name."""
        found: dict[str, dict[str, list[Use]]] = {}
        for use in self.uses:
            found.setdefault(use.lookup.route[0], {}).setdefault(use.name, []).append(use)
        return found
