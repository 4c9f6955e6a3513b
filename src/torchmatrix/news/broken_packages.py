"""Which lines of the surrounding packages a release breaks, and which imports those stop.

Each package is checked as `check --no-run` checks a project, with an empty catalogue.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torchmatrix.check.uses.comparison import Comparison, compare
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.project.code.model import Scan, Use
from torchmatrix.results.release_notes import BrokenPackage, FailingUse
from torchmatrix.uses.indexed import Releases


class _Import(NamedTuple):
    file: str
    line: int
    route: tuple[str, ...]
    runs_on_import: bool


@dataclass(frozen=True)
class Reading:
    """What is kept of one package's source, whose whole scan would take too much memory."""

    name: str
    version: str
    uses: Sequence[FailingUse]
    # Its unguarded imports of other packages.
    imports: Sequence[_Import]
    # For each file, those that are sure to run it when they are imported.
    importers: Mapping[str, set[str]]


def read_package(name: str, version: str, scan: Scan, before: Releases, after: Releases) -> Reading:
    """Find the uses that work on one stack and are sure to fail on the other."""
    found = compare(scan, before, after, Knowledge(()), names=after.names)
    side = found.candidate

    def runs_on_import(use: Use) -> bool:
        """Whatever the settings are, such as diffusers' flag for importing all at once."""
        is_always = all(side.facts.can_be(test, False) is False for test in use.guard.tests)
        return is_always and not (use.in_function or use.guard.catches)

    at = {use.location: (use, it.answer) for use, it in zip(side.uses, side.outcomes, strict=True)}
    shielded = _shielded(scan, found)
    uses = []
    for each in found.breaks:
        if each.certain and (place := each.location) and place.file not in shielded:
            use, answer = at.get(place, (None, None))
            owner = answer.through[0] if answer and answer.lacks else ""
            through = after.names.package_of(owner) or "" if owner else ""
            on_import = bool(use and runs_on_import(use))
            uses.append(FailingUse(place.file, place.line, each.message, on_import, through))
    imports = [
        _Import(use.file, use.line, use.lookup.route, runs_on_import(use))
        for use in scan.uses
        if use.kind == "import" and use.file not in shielded
        if not use.guard.catches and side.facts.runs(use.guard)
    ]
    importers = defaultdict(set)
    for use, loaded in scan.own_imports:
        if runs_on_import(use):
            importers[loaded].add(use.file)
    return Reading(name, version, uses, imports, dict(importers))


def _shielded(scan: Scan, found: Comparison) -> set[str]:
    """The files that are imported only in a `try` that catches their error, or under a version test
    that now fails. An import for type checkers alone, as lazy packages have, counts for nothing.
    """
    assert found.current
    before, after = found.current, found.candidate
    errors: dict[str, list[str]] = {}
    for use, outcome in zip(after.uses, after.outcomes, strict=True):
        if outcome.state == "fails" and not use.in_function:
            errors.setdefault(use.file, outcome.answer.raises)
    guarded: set[str] = set()
    exposed: set[str] = set()
    for use, file in scan.own_imports:
        if after.facts.runs(use.guard) is False:
            guarded |= {file} if before.facts.runs(use.guard) is not False else set()
        else:
            (guarded if use.guard.catches & {*errors.get(file, ())} else exposed).add(file)
    return guarded - exposed


def broken_packages(readings: Sequence[Reading]) -> list[BrokenPackage]:
    """The packages with a use that fails, or with an import of a module that another has lost."""
    uses = {it.name: {(use.file, use.line): use for use in it.uses} for it in readings}
    while True:
        stopped = {it.name: _stopped(it, uses[it.name].values()) for it in readings}
        owners = {_module_of(file): name for name, files in stopped.items() for file in files}
        added = [
            (reading.name, use)
            for reading in readings
            for each in reading.imports
            if (each.file, each.line) not in uses[reading.name] and (use := _met(each, owners))
        ]
        if not added:
            break
        for name, use in added:
            uses[name][use.file, use.line] = use
    return [_summary(it, list(uses[it.name].values())) for it in readings if uses[it.name]]


def _met(each: _Import, owners: Mapping[str, str]) -> FailingUse | None:
    for end in range(1, len(each.route) + 1):
        if owner := owners.get(module := ".".join(each.route[:end])):
            message = f"{module} does not import"
            return FailingUse(each.file, each.line, message, each.runs_on_import, owner)
    return None


def _stopped(reading: Reading, uses: Iterable[FailingUse]) -> set[str]:
    """The files that cannot be imported, for the sake of these uses."""
    files = {use.file for use in uses if use.runs_on_import}
    pending = list(files)
    while pending:
        new = reading.importers.get(pending.pop(), set()) - files
        files |= new
        pending += new
    return files


def _summary(reading: Reading, uses: Sequence[FailingUse]) -> BrokenPackage:
    modules = set(map(_module_of, _stopped(reading, uses)))
    outermost = [it for it in modules if not any(it.startswith(f"{other}.") for other in modules)]
    reach = {use: len(_stopped(reading, [use])) for use in uses}
    return BrokenPackage(
        reading.name,
        reading.version,
        tuple(sorted(uses, key=lambda use: (-reach[use], use.file, use.line))),
        tuple(sorted(outermost, key=lambda it: (it.count("."), it))),
    )


def _module_of(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
