"""Find the releases of one package between which a case's verdict changes."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from packaging.specifiers import SpecifierSet

from torchmatrix.bisect import binary_search
from torchmatrix.catalogue.selection import parse_selection
from torchmatrix.errors import InputError, Unfinished, Uninstallable, suggestion
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.install.locks import releases
from torchmatrix.install.planning import Plan, Planner
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.results.boundaries import Bisection, Probe, State, boundaries_among
from torchmatrix.results.model import Cell, StackResult
from torchmatrix.run.column import Job
from torchmatrix.run.exchange import with_what_they_write
from torchmatrix.run.pool import run_stacks
from torchmatrix_probe import run_files
from torchmatrix_probe.records import ranges, verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.conditions import WRITER
from torchmatrix_probe.runner.host import host_facts


@dataclass(frozen=True)
class CaseSearch:
    """A case, the package to move under it, and the stacks to move it in."""

    case: Case
    # A package or `python`. After `writer:`, it moves in the stack that writes.
    package: str
    stack: Stack
    writer: Stack | None = None
    within: str = ""
    scan: bool = False

    @property
    def moved(self) -> str:
        """The package that moves, without `writer:`."""
        return self.package.removeprefix(WRITER)


def find_case(case_id: str, job: Job) -> Case:
    """The case with this id, which may include pytest's parameters."""
    cases = {c.id: c for folder in (job.catalogue, *job.project_cases) for c in folder.cases}
    asked = CaseId.parse(case_id)
    known = next((cases[name] for name in asked.may_be_declared_as if name in cases), None)
    if not known or asked.writer or (known.id != case_id and known.bare):
        raise InputError(f"no case is called '{case_id}'; {suggestion(case_id, cases)}")
    return replace(known, id=case_id)


def bisect(
    search: CaseSearch, job: Job, planner: Planner, tried: Callable[[Probe], None]
) -> Bisection:
    """Run the case on releases of the package, until each change of verdict is located."""
    versions = releases_of(search.moved, search.within, planner, search.stack)

    def measure(version: str, confirm: bool) -> Probe:
        return _probe(search, version, replace(job, confirm=confirm), planner)

    first = range(len(versions)) if search.scan else _where_the_record_says(search, versions)
    return search_releases(search.case.id, search.package, versions, first, measure, tried)


def search_releases(
    subject: str,
    package: str,
    versions: Sequence[str],
    first: Iterable[int],
    measure: Callable[[str, bool], Probe],
    tried: Callable[[Probe], None],
) -> Bisection:
    """Try the `first` positions, search on from there, and confirm the ends of each boundary.

    `measure` takes a version, and whether this is the repeat that confirms it.
    """
    probes: dict[int, Probe] = {}
    confirmed: set[int] = set()

    def try_release(place: int, confirm: bool = False) -> None:
        probe = measure(versions[place], confirm)
        if place not in probes or probe.state != probes[place].state:
            tried(probe)
        probes[place] = probe

    for place in first:
        try_release(place)
    while True:
        states = {place: probe.state for place, probe in probes.items()}
        if (wanted := binary_search.next_to_try(len(versions), states)) is not None:
            try_release(wanted)
            continue
        in_order = [probes[place] for place in sorted(probes)]
        found = boundaries_among(subject, package, in_order)
        ends = {versions.index(p.version) for each in found for p in (each.before, each.after)}
        if ends <= confirmed:
            return Bisection(subject, package, len(versions), in_order, found)
        for place in sorted(ends - confirmed):  # One that proves flaky reopens the search.
            try_release(place, confirm=True)
        confirmed |= ends


def every_release(package: str, planner: Planner, stack: Stack | None = None) -> list[str]:
    """The final releases of a package or of Python, oldest first."""
    if package == "python":
        return releases.pythons_by(releases.now())[::-1]
    return [str(each) for each in planner.releases_today(package, stack) if not each.is_prerelease]


def releases_of(
    package: str, within: str, planner: Planner, stack: Stack | None = None
) -> list[str]:
    """The releases in a range, of which there must be two at least."""
    every = every_release(package, planner, stack)
    if not every:
        raise InputError(f"--package: no package is called '{package}' on the index")
    chosen = [str(version) for version in SpecifierSet(within).filter(every)]
    if len(chosen) < 2:
        raise InputError(f"{package}{within} has fewer than two releases; widen --range")
    return chosen


def plans_at(search: CaseSearch, version: str, planner: Planner) -> tuple[Plan, Plan | None]:
    """The stack that runs the case, and the one that writes for it."""
    if search.writer and search.package.startswith(WRITER):
        return planner.plan(search.stack), _plan(search.writer, search.moved, version, planner)
    writer = planner.plan(search.writer) if search.writer else None
    return _plan(search.stack, search.moved, version, planner), writer


def moving_with(package: str) -> Sequence[str]:
    """The packages whose pins are freed when this one moves."""
    return TORCH_FAMILY if package in TORCH_FAMILY else (package,)


def _plan(base: Stack, package: str, version: str, planner: Planner) -> Plan:
    name = f"{package}{version}"
    if package == "python":
        return planner.plan(replace(base, name=name, python=version))
    freed = moving_with(package)
    pins = [
        replace(pin, text="any", kind=Kind.ANY, specifier="") if pin.name in freed else pin
        for pin in base.pins
        if pin.name != package and not (pin.name in freed and pin.kind is Kind.NONE)
    ]
    pins += [pin for pin in base.pins if pin.kind is Kind.NONE and pin.name != package]
    own = base.pin(package) or Pin(package, "", Kind.ANY)
    exact = replace(own, text=version, kind=Kind.EXACT, specifier=f"=={version}", marker="")
    sources = tuple(source for source in base.sources if source.name != package)
    stack = replace(base, name=name, pins=(exact, *pins), sources=sources)
    plan = planner.plan(stack)
    if isinstance(plan.problem, Uninstallable) and stack.python:  # It may need another Python.
        freer = planner.plan(replace(stack, python=None))
        return plan if freer.problem else freer
    return plan


def _where_the_record_says(search: CaseSearch, versions: Sequence[str]) -> list[int]:
    """The positions of the releases on either side of each boundary that the record expects."""
    places: set[int] = set()
    for condition in search.case.fails_on:
        inside = [ranges.contains(condition.get(search.package, "*"), v) for v in versions]
        for place, (low, high) in enumerate(pairwise(inside)):
            places |= {place, place + 1} if low != high else set()
    return sorted(places)


def _probe(search: CaseSearch, version: str, job: Job, planner: Planner) -> Probe:
    case, tools = search.case, planner.tools
    plan, writer = plans_at(search, version, planner)
    job = replace(job, selection=parse_selection("", [case.id]))
    if writer:
        job = with_what_they_write(job, [writer], tools)
    [column] = run_stacks([plan], job, tools)
    cells = (c for c in column.result.cases if case.id in (c.id, CaseId.parse(c.id).case))
    # With no cell of its own, the last one says why: the stack or its set-up gave up.
    cell = next(cells, column.result.cases[-1])
    if cell.verdict == verdicts.ERROR:
        raise Unfinished(f"on {search.package} {version}: {cell.message}")
    state = _state(cell, case) if cell.id.startswith(case.id) else "skipped"
    stack = _versions(column.result, search)
    for written in job.written.get(case.reads, ()):
        stack |= {WRITER + n: v for n, v in written.versions.items() if n in (*stack, search.moved)}
    surprise = state != "skipped" and cell.surprise
    date = cell.measured or run_files.timestamp()
    return Probe(version, state, cell.verdict, date[:10], cell.message, surprise, stack)


def _state(cell: Cell, case: Case) -> State:
    """A record's boundary is that of its own failure; with no record, any failure counts."""
    if cell.verdict == verdicts.PASS:
        return "good"
    counted = (verdicts.KNOWN_FAILURE,) if case.fails_on else verdicts.FAILURES
    return "bad" if cell.verdict in counted else "skipped"


def _versions(result: StackResult, search: CaseSearch) -> dict[str, str]:
    conditions = [name for condition in search.case.fails_on for name in condition]
    names = ("torch", search.moved, *search.case.needs, *conditions)
    held = {name: result.packages[name] for name in names if name in result.packages}
    host = host_facts({**os.environ, **result.variables})
    held |= {name: host[name] for name in names if name in host}
    return {"python": result.python, **held} if result.python else {}
