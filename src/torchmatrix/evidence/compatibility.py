"""Do these versions work together? From the grid, the index of builds and the catalogue."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

from torchmatrix.catalogue.squeezing import for_squeezed, squeezed
from torchmatrix.evidence.inferred_ranges import InferredRange, ReleaseOf, infer_ranges
from torchmatrix.evidence.judging import Evidence, pins_that_matter
from torchmatrix.evidence.knowledge import Knowledge, bundled_knowledge
from torchmatrix.evidence.stack_health import KINDS_OF_THE_STACK, NEIGHBOURS
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.matrix.markers import PYTHONS
from torchmatrix.releases import builds
from torchmatrix.releases.names import NameIndex, bundled_names
from torchmatrix.results.grid import Cell, Grid, bundled_grid
from torchmatrix.versions import cuda_of, is_same, minor, release, satisfies, within
from torchmatrix_probe.records import conditions, ranges, verdicts
from torchmatrix_probe.records.cases import Case, KnownFailure

Status = Literal["works", "unknown", "partly", "broken", "uninstallable"]
Versions = Mapping[str, str]

# Each from the best to the worst.
STATUSES: Sequence[Status] = ("works", "unknown", "partly", "broken", "uninstallable")
_STOPPED = ("broken", "uninstallable")
_GRADES: Sequence[Evidence] = ("measured", "inferred", "reported")
_SUPPORTING = ("python", "cuda", "triton", *NEIGHBOURS)


@dataclass(frozen=True)
class Reason:
    """One thing that is known of the versions, and the status that it gives them."""

    status: Status
    evidence: Evidence | None
    # The package that it is about.
    package: str
    message: str
    # The known failure that explains it, if one does.
    failure: str | None = None
    # The grid's checks that fail in this way, and the error of the first.
    checks: tuple[str, ...] = ()
    error: str = ""
    # The packages that the reason rests on besides, so that moving one may help.
    beside: tuple[str, ...] = ("torch",)

    @property
    def involves(self) -> tuple[str, ...]:
        """Every package whose version has a part in it."""
        return self.package, *self.beside


@dataclass(frozen=True)
class Compatibility:
    """Whether versions work together, how that is known, and what else has to be pinned."""

    status: Status
    # None when the status is unknown.
    evidence: Evidence | None
    # The worst first. Of versions that work, they say what was measured.
    reasons: Sequence[Reason]
    # What has to be added to `pip install`, such as `numpy<2`.
    extra_pins: Sequence[str]
    # The Python on which it was measured, if it was.
    python: str = ""

    @property
    def faults(self) -> list[Reason]:
        """The reasons that say that something fails."""
        return [each for each in self.reasons if each.status not in ("works", "unknown")]


class Judge:
    """Judges exact versions by a grid and a catalogue. The last two may read wheels."""

    def __init__(
        self,
        grid: Grid,
        knowledge: Knowledge,
        names: NameIndex | None = None,
        release_of: ReleaseOf = builds.release,
    ) -> None:
        self.knowledge, self._names = knowledge, names or bundled_names()
        self._release_of = release_of
        self.inferred_ranges = cache(self._inferred_ranges)
        self._cells: dict[str, dict[str, list[Cell]]] = {}
        self._held_back = {ranges.split(pin)[0] for cell in grid.cells for pin in cell.extra_pins}
        mapped = (
            cell for cell in _cells_of_the_map(knowledge) if not grid.at(cell.subject, cell.pins)
        )
        for cell in (*grid.cells, *mapped):
            if cell.status != "not run":
                by_minor = self._cells.setdefault(cell.subject, {})
                by_minor.setdefault(minor(cell.pins[cell.subject]), []).append(cell)

    def is_supporting(self, name: str) -> bool:
        """Whether a name has no checks of its own, and counts through what others need of it."""
        return name in _SUPPORTING or (name in self._held_back and name not in self._cells)

    def uses_transformers(self, name: str) -> bool:
        """Whether a package was run against several releases of transformers too."""
        return any(len(it.pins) > 2 for cells in self._cells.get(name, {}).values() for it in cells)

    def measured(self, name: str) -> list[str]:
        """The releases of a package whose own checks were run, oldest first."""
        every = {cell.pins[name] for cells in self._cells.get(name, {}).values() for cell in cells}
        return sorted(every, key=lambda version: release(name, version))

    def compatibility(self, versions: Versions, *, reads_names: bool = True) -> Compatibility:
        """Judge these versions, among which `python` and `cuda` may be.

        A package that is not among them is taken to be what pip gives with the extra pins.
        `reads_names` also looks up the imports of a release that was not run, which is slower.
        """
        subjects = [n for n in versions if not self.is_supporting(n)]
        if subjects != ["torch"] and "torch" in subjects:
            subjects.remove("torch")  # Every other package's checks use it.
        cells = {name: self._nearest_cells(name, versions) for name in subjects}
        used = [cell for each in cells.values() for cell in each]
        reasons = list(_conflicts(versions))
        # A cell was resolved for real, which says more than the index does of some Python.
        reasons += [] if reasons or (used and "python" not in versions) else _no_python(versions)
        if not any(each.status == "uninstallable" for each in reasons):
            reasons += [each for cell in used for each in self._read(cell, versions)]
            told = {each.failure for each in reasons}
            reasons += [e for e in self._recorded(versions, cells) if e.failure not in told]
            blamed = {name for each in reasons if each.failure for name in each.involves}
            reasons += [
                each for each in _contradicted(used, versions) if each.package not in blamed
            ]
            stopped = {each.package for each in reasons if each.status in _STOPPED}
            for name in (name for name in subjects if reads_names and name not in stopped):
                reasons += self._lacking_names(name, versions, cells[name])
            judged = {each.package for each in reasons}
            reasons += [_unmeasured(name, versions) for name in subjects if name not in judged]
        reasons = sorted(dict.fromkeys(reasons), key=lambda each: -STATUSES.index(each.status))
        status = reasons[0].status if reasons else "unknown"
        grades = [each.evidence for each in reasons if each.status == status and each.evidence]
        # One sure failure is enough, while a pass is only as sure as its weakest part.
        evidence = (max if status == "works" else min)(grades, key=_GRADES.index, default=None)
        extra = [*(pin for cell in used for pin in cell.extra_pins), *self._needed_today(versions)]
        extra_pins = [pin for pin in dict.fromkeys(extra) if ranges.split(pin)[0] not in versions]
        python = next((cell.python for cell in used if cell.python), "")
        return Compatibility(status, evidence, reasons, extra_pins, python)

    def failed_checks(self, installed: Versions) -> Iterator[tuple[Reason, Versions]]:
        """What the grid saw fail among installed packages, each with the pins that it rests on.

        Each package is judged apart, so that one which does not fit hides nothing of another.
        """
        for name in (name for name in installed if name in self._cells):
            names = ("torch", name, *(["transformers"] if self.uses_transformers(name) else []))
            own = {each: installed[each] for each in names if each in installed}
            faults = self.compatibility(own, reads_names=False).faults
            yield from ((each, own) for each in faults if each.checks and each.package == name)

    def record_for(self, error: str, versions: Versions) -> KnownFailure | None:
        """The known failure that has this message, and that these versions do not rule out."""
        text = squeezed(error)
        expected = [
            (is_expected, failure)
            for failure in self.knowledge.failures.values()
            if any(
                for_squeezed(each).search(text) for each in (failure.signature, *failure.wordings)
            )
            if (is_expected := self._expects(failure, versions)) is not False
            # A message with many causes is no evidence by itself.
            if is_expected or not (failure.context or failure.other_causes)
        ]
        return max(expected, key=lambda each: bool(each[0]))[1] if expected else None

    def _expects(self, failure: KnownFailure, versions: Versions) -> bool | None:
        every = [each for case in self.knowledge.cases_of(failure.id) for each in case.fails_on]
        return conditions.expects_failure(every, versions)

    def _nearest_cells(self, subject: str, versions: Versions) -> list[Cell]:
        """The cells that speak for these versions of a package: of the same minors, and nearest."""
        own = self._cells.get(subject, {}).get(minor(versions[subject]), [])
        if minor(versions[subject]) == "0.0":  # As with xformers, each is a release of its own.
            own = [cell for cell in own if is_same(subject, cell.pins[subject], versions[subject])]

        def alike(name: str) -> list[Cell]:
            wanted = minor(versions.get(name, ""))
            return [cell for cell in own if minor(cell.pins.get(name, "")) == wanted]

        cells = alike("torch")
        crossed = [cell for cell in own if len(cell.pins) > 2]
        along = _nearest_patches([c for c in cells if c not in crossed] or cells[-1:], versions)
        if not (crossed and along and "transformers" in versions):
            return along
        across = [cell for cell in alike("transformers") if cell in crossed]
        if both := [cell for cell in across if cell in cells]:
            return _nearest_patches(both, versions)
        used = minor(along[0].beside.get("transformers", ""))
        if used == minor(versions["transformers"]) or along[0].status != "works":
            return along
        # It was run against each torch, and on one torch against each transformers. Both have to
        # speak, and a failure there counts only if that torch works with some transformers.
        sound = {cell.pins["torch"] for cell in own if cell.status == "works"}
        across = [cell for cell in across if cell.pins["torch"] in sound]
        return [*along, *across[-1:]] if across else []

    def _read(self, cell: Cell, versions: Versions) -> Iterator[Reason]:
        """What a cell says of these versions, which may be other patches than its own."""
        held = {**cell.beside, **cell.pins, **({"python": cell.python} if cell.python else {})}
        is_exact = _is_exact(cell, versions)
        # A pass says less of other neighbours than were run, and a failure is not theirs.
        is_alike = cell.status != "works" or _is_as_it_was_run(held, versions)
        is_measured = is_exact and is_alike
        evidence: Evidence = "measured" if is_measured else "inferred"
        where = in_words(cell.pins) + (f" on Python {minor(cell.python)}" if cell.python else "")
        assert cell.status != "not run"
        if cell.status == "uninstallable":
            yield Reason(
                cell.status, evidence, cell.subject, f"{where} does not resolve: {cell.reason}"
            )
        if cell.status == "works":
            said = f"{where} passed every check on a CPU, on {cell.date[:10]}."
            said += f" It was {cell.reason}." if cell.reason else ""
            yield Reason("works", evidence, cell.subject, said)
        causes: dict[str, list[str]] = {}
        for check, error in cell.failures.items():
            failure = self.record_for(error, held)
            causes.setdefault(failure.id if failure else error, []).append(check)
        for cause, checks in causes.items():
            failure, error = self.knowledge.failures.get(cause), cell.failures[checks[0]]
            why = f"{failure.title} [{failure.id}]" if failure else error
            said = f"{where} failed {', '.join(checks)}: {why}"
            named = failure.id if failure else None
            reason = Reason(
                cell.status,
                evidence,
                cell.subject,
                said,
                named,
                tuple(checks),
                error,
                beside=(*cell.pins,),
            )
            if failure and not is_exact and self._expects(failure, {**held, **versions}) is False:
                spared = f"{said}. That spares {in_words(versions, cell.pins)}, which was not run."
                reason = Reason("unknown", None, cell.subject, spared)
            yield reason

    def _inferred_ranges(self, name: str, version: str) -> Mapping[str, InferredRange]:
        """The torch and transformers that a release's imports allow."""
        if name in TORCH_FAMILY:  # Its requirements say more.
            return {}
        if name in self._cells:
            return infer_ranges(name, version, self._names, self._release_of)
        return infer_ranges(name, version, bundled_names())

    def _lacking_names(
        self, name: str, versions: Versions, cells: Sequence[Cell]
    ) -> Iterator[Reason]:
        """The names that a package imports and these versions lack, unless a cell did without."""
        if cells and all(_is_exact(cell, versions) for cell in cells):
            return
        for other, span in self.inferred_ranges(name, versions[name]).items():
            if other not in versions or not (why := span.excludes(versions[other])):
                continue
            ran = [
                (self.inferred_ranges(name, c.pins[name]).get(other), c.pins.get(other))
                for c in cells
            ]
            if not any(own and there and own.excludes(there) for own, there in ran):
                yield Reason("broken", "inferred", name, why, beside=(other,))

    def _recorded(self, versions: Versions, cells: Mapping[str, list[Cell]]) -> Iterator[Reason]:
        """The known failures that stop one of these packages, unless a cell has had its say."""
        for case in self._stopping:
            assert case.failure
            stopped = [name for name in case.failure.blocks if name in versions]
            if not (stopped and conditions.expects_failure(case.fails_on, versions)):
                continue
            if any(name not in versions for name in case.needs if name != "torch"):
                continue
            ran = (cell for name in stopped for cell in cells.get(name, ()))
            if any(conditions.expects_failure(case.fails_on, c.beside | c.pins) for c in ran):
                continue
            judgement = self.knowledge.judge_case(case, versions)
            if judgement.state == "fails":
                failure = case.failure
                is_fatal = failure.id in self.knowledge.blockers or any(
                    stops_every_use(case, name) for name in stopped
                )
                said = f"{failure.title} [{failure.id}]: {judgement.why}"
                status: Status = "broken" if is_fatal else "partly"
                beside = tuple(pins_that_matter(case))
                yield Reason(
                    status, judgement.evidence, stopped[0], said, failure.id, beside=beside
                )

    def _needed_today(self, versions: Versions) -> Iterator[str]:
        """The pins that keep the newest numpy and the like from stopping these packages."""
        today = {**_newest_neighbours(), **versions}
        for case in (case for case in self._stopping if case.id in self.knowledge.blockers):
            assert case.failure
            is_met = any(name in versions for name in case.failure.blocks)
            if is_met and conditions.expects_failure(case.fails_on, today):
                yield from (m for m in case.failure.move if ranges.split(m)[0] in NEIGHBOURS)

    @cached_property
    def _stopping(self) -> list[Case]:
        """The plain form of each known failure that keeps a package's other cases from running."""
        cases = self.knowledge.cases
        return [c for c in cases if c.failure and c.failure.blocks and c.id == c.failure.id]


@cache
def bundled_judge(names: NameIndex | None = None, release_of: ReleaseOf = builds.release) -> Judge:
    """The judge that goes by the grid and the catalogue that ship with torchmatrix."""
    return Judge(bundled_grid(), bundled_knowledge(), names, release_of)


def compatibility(versions: Versions) -> Compatibility:
    """Judge these versions by the bundled data. See `Judge.compatibility`."""
    return bundled_judge().compatibility(versions)


def pins_to_copy(versions: Versions, extra_pins: Sequence[str]) -> dict[str, str]:
    """These versions, and for each extra pin the newest indexed release that it allows."""
    pins = dict(versions)
    for name, specifier in map(ranges.split, extra_pins):
        if allowed := within(specifier, builds.fitting(name, versions)):
            pins[name] = allowed[-1]
    return pins


def stops_every_use(case: Case, package: str) -> bool:
    """Whether a known failure keeps a package from being imported, or disables it."""
    failure = case.failure
    if not (failure and failure.kind in KINDS_OF_THE_STACK):
        return False
    return package in failure.triggers or is_about_the_pair(case, package)


def is_about_the_pair(case: Case, package: str) -> bool:
    """Whether only the versions of this package and of torch decide a case."""
    return package != "torch" and set(pins_that_matter(case)) == {package, "torch"}


def _conflicts(versions: Versions) -> Iterator[Reason]:
    """What the index of builds has against these versions."""
    for each in builds.conflicts(versions):
        needy = builds.release(each.name, each.version)
        is_declared = needy and (needy.evidence == "measured" or each.needs != "torch")
        evidence = needy.evidence if needy and not is_declared else "measured"
        # pip lets a CUDA pass, and a torch that only the compiled code asks for.
        status: Status = "uninstallable" if is_declared and each.needs != "cuda" else "broken"
        yield Reason(status, evidence, each.name, f"{each}.", beside=(each.needs,))


def _no_python(versions: Versions) -> Iterator[Reason]:
    packages = {n: v for n, v in versions.items() if builds.release(n, v)}
    python = versions.get("python")
    pythons = builds.pythons_for(packages)
    if python and minor(python) not in PYTHONS and PYTHONS[0] in pythons:
        said = f"Nothing is known of Python {minor(python)}."
        yield Reason("unknown", None, "python", said, beside=())
    elif not (minor(python) in pythons if python else pythons):
        which = f"Python {minor(python)} does not have" if python else "No Python has"
        said = f"{which} wheels of {in_words(packages)}, and of what they require."
        yield Reason("uninstallable", "inferred", next(iter(packages)), said, beside=(*packages,))


def _unmeasured(name: str, versions: Versions) -> Reason:
    return Reason("unknown", None, name, f"{in_words(versions, ['torch', name])} was not measured.")


def _contradicted(cells: Sequence[Cell], versions: Versions) -> Iterator[Reason]:
    """A cell says nothing for a version that one of its extra pins keeps out."""
    for cell in (cell for cell in cells if cell.status in ("works", "partly")):
        for pin in (*cell.extra_pins, *cell.python_pins):
            name, specifier = ranges.split(pin)
            if name in versions and not satisfies(specifier, versions[name]):
                said = f"{in_words(cell.pins)} needed {pin}, and this is {name} {versions[name]}."
                yield Reason("unknown", None, name, said, beside=())


def _is_exact(cell: Cell, versions: Versions) -> bool:
    return all(is_same(name, own, versions.get(name, own)) for name, own in cell.pins.items())


def _is_as_it_was_run(held: Versions, versions: Versions) -> bool:
    """Whether the Python, the neighbours and torch's build are a cell's own, which is PyPI's."""
    torch = builds.release("torch", held["torch"])
    cuda = versions.get("cuda") or cuda_of(versions["torch"])
    names = (name for name in (*NEIGHBOURS, *held) if name in versions)
    is_pypis = cuda in (None, torch and torch.cuda)
    return is_pypis and all(is_same(name, versions[name], held.get(name, "")) for name in names)


def _nearest_patches(cells: Sequence[Cell], versions: Versions) -> list[Cell]:
    """Of cells of the same minors, the nearest at or after these patches, or else the newest.

    An edge inside a minor has a cell on each side of it, so the next cell up is on the same side.
    """

    def place(pins: Versions) -> list[tuple[int, ...]]:
        return [release(name, pins[name]) for name in sorted(cells[0].pins) if name in versions]

    def is_within(one: Versions, other: Versions) -> bool:
        return all(low <= high for low, high in zip(place(one), place(other), strict=True))

    later = [cell for cell in cells if is_within(versions, cell.pins)]
    if not later and cells:
        newest = max(place(cell.pins) for cell in cells)
        return [cell for cell in cells if place(cell.pins) == newest]
    return [
        cell
        for cell in later
        if not any(
            place(o.pins) != place(cell.pins) and is_within(o.pins, cell.pins) for o in later
        )
    ]


def _cells_of_the_map(knowledge: Knowledge) -> Iterator[Cell]:
    """The health checks of torch alone, and of torchvision, that passed on the map."""
    health = [it for it in knowledge.cases if not (it.failure or it.reads or it.writes or it.gpus)]
    for subject in TORCH_FAMILY[:2]:
        checks = [case.id for case in health if {*case.needs} == {"torch", subject}]
        seen = set()
        for stack in (stack for stack in knowledge.stacks if subject in stack.versions):
            pins = {name: stack.versions[name].partition("+")[0] for name in ("torch", subject)}
            passed = {stack.verdicts.get(check) for check in checks} == {verdicts.PASS}
            # conda-forge has versions and pairs that pip cannot install.
            is_on_pypi = all(builds.release(*pin) for pin in pins.items())
            if passed and is_on_pypi and not builds.conflicts(pins) and str(pins) not in seen:
                seen.add(str(pins))
                beside = {n: stack.versions[n] for n in NEIGHBOURS if n in stack.versions}
                python = stack.versions["python"]
                yield Cell(subject, pins, "works", stack.origin[:10], python, beside=beside)


@cache
def _newest_neighbours() -> Versions:
    return {name: every[-1].version for name in NEIGHBOURS if (every := builds.releases_of(name))}


def in_words(versions: Versions, names: Sequence[str] | Versions | None = None) -> str:
    """These versions, or those of them that are named, as `torch 2.4.1 with timm 1.0.9`."""
    ordered = sorted(dict.fromkeys(names or versions), key=lambda name: name != "torch")
    first, *rest = [f"{name} {versions[name]}" for name in ordered if name in versions]
    return f"{first} with {' and '.join(rest)}" if rest else first
