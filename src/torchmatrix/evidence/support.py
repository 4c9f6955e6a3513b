"""Which releases a project works with, by its own tests, and whether its declared range is true."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import Literal

from msgspec import structs
from packaging.specifiers import SpecifierSet

from torchmatrix.families import CORE, TORCH_FAMILY
from torchmatrix.matrix.markers import holds_on
from torchmatrix.results.merged_columns import planned_name
from torchmatrix.results.model import SET_UP, Cell, DeclaredRange, ProjectFacts, Run, StackResult
from torchmatrix.versions import Release, minor, release, satisfies, within
from torchmatrix_probe.records import verdicts

# `unclear`: no test failed, but one is flaky, or has an error, or is no longer run.
State = Literal["passes", "fails", "unclear", "not tested"]
# `mixed`: one stack with this release passes, and another fails.
ReleaseState = State | Literal["mixed"]

_NUMBERS = re.compile(r"(?:==)?(\d+(?:\.\d+)*)(\.?(?:dev|a|b|rc)\d)?")
_UNSETTLED = (verdicts.FLAKY, verdicts.ERROR)


@dataclass(frozen=True)
class Tested:
    """What the project's own tests did on one stack."""

    stack: StackResult
    # Of the package that the matrix varies. Empty if it is not known, as for a `latest` not run.
    version: str
    cells: Sequence[Cell]
    # Without those that fail on every stack.
    failing: Sequence[Cell] = ()
    # Why it has no part in the range, such as `stand-in`.
    apart: str = ""

    @property
    def state(self) -> State:
        """Only a test that passed can make a stack pass."""
        if self.failing:
            return "fails"
        if not any(cell.verdict == verdicts.PASS and cell.id != SET_UP for cell in self.cells):
            return "not tested"
        is_unsettled = any(cell.lost or cell.verdict in _UNSETTLED for cell in self.cells)
        return "unclear" if is_unsettled or self.stack.problem else "passes"


@dataclass(frozen=True)
class Gap:
    """A failing release and the passing one next to it, oldest first."""

    ends: tuple[str, str]
    failing: Tested
    # The releases between them, or None if one end is not in the index of releases.
    between: Sequence[str] | None


@dataclass(frozen=True)
class Support:
    """A run's answer about its project."""

    project: ProjectFacts
    # torch, unless the stacks share one torch and vary another core package.
    package: str
    # Oldest first, with the matrix's stacks that the run left out.
    stacks: Sequence[Tested]
    # One cell of each test that fails on every stack, and so tells no versions apart.
    always_failing: Sequence[Cell]

    @cached_property
    def counted(self) -> list[Tested]:
        """The stacks that the range rests on."""
        return [each for each in self.stacks if not each.apart]

    @cached_property
    def releases(self) -> dict[str, ReleaseState]:
        """The state of each release that a stack has, oldest first."""
        found: dict[str, ReleaseState] = {}
        known = (each for each in self.counted if each.version)
        for _, group in groupby(known, lambda each: self._order(each.version)):
            same = list(group)
            states = {each.state for each in same}
            worst: list[State] = ["fails", "unclear", "passes", "not tested"]
            state = min(states, key=worst.index)
            found[same[0].version] = "mixed" if {"passes", "fails"} <= states else state
        return found

    def with_state(self, *states: ReleaseState) -> list[str]:
        """The releases that have one of these states."""
        return [version for version, state in self.releases.items() if state in states]

    @property
    def spans(self) -> list[tuple[str, str]]:
        """The first and last release of each unbroken series that passes."""
        series = groupby(self.releases, lambda version: self.releases[version] == "passes")
        passing = [list(versions) for passes, versions in series if passes]
        return [(versions[0], versions[-1]) for versions in passing]

    @property
    def declared(self) -> list[DeclaredRange]:
        """The project's ranges for the package. Markers may give it several."""
        return [each for each in self.project.declared if each.package == self.package]

    def ranges_on(self, stack: StackResult) -> list[DeclaredRange]:
        """Those of the declared ranges whose markers hold on a stack."""
        return _ranges_on(stack, self.project, self.package)

    def allows(self, tested: Tested) -> bool:
        """Whether the project declares that it works on this stack's release, or is silent."""
        ranges = self.ranges_on(tested.stack)
        return not tested.version or all(within(it.specifier, [tested.version]) for it in ranges)

    @property
    def is_partial(self) -> bool:
        """Whether -k or --case chose among the tests."""
        return any(each.cells and not each.stack.suites for each in self.counted)

    @cached_property
    def refuting(self) -> list[Tested]:
        """The allowed stacks of a release that fails, if another release passes."""
        failing = {self._order(version) for version in self.with_state("fails")}
        return [
            each
            for each in self.counted
            if each.state == "fails" and self._order(each.version) in failing
            if self.allows(each) and self.spans
        ]

    @cached_property
    def gaps(self) -> list[Gap]:
        """Each place where a refuting release is the next one measured after or before a pass."""
        failing = {self._order(each.version): each for each in self.refuting}
        decided = self.with_state("passes", "fails")
        return [
            Gap((older, newer), tested, self.between(older, newer))
            for older, newer in pairwise(decided)
            if self.releases[older] != self.releases[newer]
            if (tested := failing.get(self._order(older)) or failing.get(self._order(newer)))
        ]

    def between(self, older: str, newer: str) -> list[str] | None:
        """The releases between two, or None if the index of releases may not hold them all."""
        known = self.project.releases.get(self.package, [])
        if not known or self._order(newer) > self._order(known[-1]):
            return None
        return within(f">{older},<{newer}", known)

    @property
    def true_range(self) -> str:
        """The declared range without what fails. An end moves to the nearest pass."""
        first, last = self.spans[0][0], self.spans[-1][1]
        failing = list(dict.fromkeys(each.version for each in self.refuting))
        declared = self.ranges_on(self.refuting[0].stack)
        clauses = [clause for each in declared for clause in _plain_clauses(each.specifier)]
        lower = [clause for clause in clauses if clause.startswith(">")]
        upper = [clause for clause in clauses if clause.startswith("<")]
        if within(f"<{first}", failing):
            lower = [f">={first}"]
        if above := within(f">{last}", failing):
            upper = [f"<{above[0]}" if self.between(last, above[0]) == [] else f"<={last}"]
        holes = [f"!={version}" for version in within(f">{first},<{last}", failing)]
        return ",".join([*lower, *(it for it in clauses if it.startswith("!=")), *holes, *upper])

    @property
    def other_suspects(self) -> list[str]:
        """The other packages, or Python, whose version on each refuting stack passed nowhere."""
        passing = [versions_of(each.stack) for each in self.counted if each.state == "passes"]
        suspects = []
        for name in ("python", *(it for it in CORE if it not in (self.package, *TORCH_FAMILY))):
            failing = {versions_of(each.stack).get(name) for each in self.refuting}
            if None not in failing and failing.isdisjoint(held.get(name) for held in passing):
                suspects.append(name)
        return suspects

    def _order(self, version: str) -> Release:
        return release(self.package, version)


def support_of(run: Run) -> Support | None:
    """What a run shows of its project. None if it has no project with tests, or no torch."""
    if not (run.project and run.project.has_tests):
        return None
    held = {*map(planned_name, run.stacks), *(each.name for each in run.dropped)}
    asked = {each.name: each.pins for each in run.project.stacks}
    # The stack of a missing shard has no pins of its own.
    stacks = [_with_pins(stack, asked.get(stack.name, {})) for stack in run.stacks]
    stacks += [StackResult(name, pins, []) for name, pins in asked.items() if name not in held]
    varied = (name for name in CORE if len({_version(it, name) for it in stacks} - {""}) > 1)
    package = next(varied, "torch")
    if all(stack.python and not _version(stack, package) for stack in stacks):
        return None
    own = {row.id for row in run.cases if row.own}
    tested = [
        Tested(stack, _version(stack, package), [cell for cell in stack.cases if cell.id in own])
        for stack in stacks
    ]
    always = _always_failing(tested)
    apart = [_why_apart(each.stack, run.project, package) for each in tested]
    if all(why == "pre-release" for why in apart):  # As a vendor's container has.
        apart = [""] * len(tested)
    tested = [
        replace(each, failing=[c for c in _failures(each) if c.id not in always], apart=why)
        for each, why in zip(tested, apart, strict=True)
    ]
    tested.sort(key=lambda each: (not each.version, release(package, each.version)))
    return Support(run.project, package, tested, list(always.values()))


def versions_of(stack: StackResult) -> dict[str, str]:
    """What was installed, or else locked, with Python's minor release."""
    python = stack.python or (stack.lock and stack.lock.python)
    packages = stack.packages or (stack.lock.versions if stack.lock else {})
    return {**packages, **({"python": minor(python)} if python else {})}


def _with_pins(stack: StackResult, pins: dict[str, str]) -> StackResult:
    return stack if stack.pins else structs.replace(stack, pins=pins)


def _version(stack: StackResult, package: str) -> str:
    found = _NUMBERS.match(versions_of(stack).get(package) or stack.pins.get(package, ""))
    return found[1] if found else ""


def _failures(tested: Tested) -> list[Cell]:
    """A set-up that failed stands for what it blocks. An xfail is no failure."""
    return [
        cell
        for cell in tested.cells
        if cell.verdict in (*verdicts.FAILURES, verdicts.BLOCKED) and cell.blocked_by != SET_UP
        if cell.verdict != verdicts.KNOWN_FAILURE or cell.surprise
    ]


def _always_failing(stacks: Sequence[Tested]) -> dict[str, Cell]:
    """The rows that fail on several releases, and on every stack that runs them."""
    seen = [
        (each, {c.id: c for c in each.cells}, {c.id: c for c in _failures(each)})
        for each in stacks
        if each.cells and not each.stack.problem
    ]

    def is_always(row: str) -> bool:
        file = row.partition("::")[0]
        for _, cells, failed in seen:
            is_skipped = row in cells and cells[row].verdict == verdicts.NOT_RUN
            is_stopped = SET_UP in failed or (row not in cells and file in failed)
            if not (row in failed or is_stopped or (is_skipped and row != file)):
                return False
        return len({each.version for each, _, failed in seen if row in failed}) > 1

    # An accepted cell stands for its test only if all of them are.
    failures = sorted((c for *_, failed in seen for c in failed.values()), key=_is_unaccepted)
    return {row: cell for row, cell in {c.id: c for c in failures}.items() if is_always(row)}


def _is_unaccepted(cell: Cell) -> bool:
    return not cell.accepted


def _why_apart(stack: StackResult, project: ProjectFacts, package: str) -> str:
    held = versions_of(stack)
    if stack.stand_in or stack.no_deps:
        return "stand-in" if stack.stand_in else "no-deps"
    for name in sorted(held.keys() & {each.package for each in project.declared}):
        # The rest of torch's family moves with it, so its range is one more bound on torch.
        is_tied = name == package or {name, package} <= set(TORCH_FAMILY)
        installed = stack.python or held[name] if name == "python" else held[name]
        ranges = [] if is_tied else _ranges_on(stack, project, name)
        if not all(satisfies(each.specifier, installed) for each in ranges):
            return f"its {name} is outside the declared range"
    found = _NUMBERS.match(held.get(package, ""))
    is_ahead = (found and found[2]) or (not found and stack.pins.get(package) in ("nightly", "pre"))
    return "pre-release" if is_ahead else ""


def _ranges_on(stack: StackResult, project: ProjectFacts, package: str) -> list[DeclaredRange]:
    python = versions_of(stack).get("python")
    ranges = [each for each in project.declared if each.package == package]
    return [each for each in ranges if not python or holds_on(each.marker, (python,))]


def _plain_clauses(specifier: str) -> list[str]:
    """A range's clauses, with `~=2.1` and `==2.*` as their two bounds."""
    clauses = []
    for clause in sorted(SpecifierSet(specifier), key=str):
        stem = clause.version.removesuffix(".*")
        if clause.operator == "~=" or (clause.operator == "==" and stem != clause.version):
            numbers = re.findall(r"\d+", stem)[: -1 if clause.operator == "~=" else None]
            clauses += [f">={stem}", "<" + ".".join([*numbers[:-1], str(int(numbers[-1]) + 1)])]
        else:
            clauses.append(str(clause))
    return clauses
