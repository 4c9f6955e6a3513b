"""What is known of any versions: the catalogue, joined with the published measurements."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.loading import load_cases
from torchmatrix.evidence import measurements
from torchmatrix.evidence.gpu_results import GpuResult, read_gpu_results, with_gpu_results
from torchmatrix.evidence.judging import (
    Judgement,
    describe,
    judge_case,
    pins_that_matter,
    speaks_for,
)
from torchmatrix.evidence.measurements import MeasuredStack
from torchmatrix.evidence.run_outline import Outline, outline_of
from torchmatrix.evidence.stack_health import conda_files_of, health_of, is_expected_to_fail
from torchmatrix.families import ADD_ONS, CORE
from torchmatrix.results.boundaries import Boundary, read_boundaries
from torchmatrix.results.model import Run, StackResult
from torchmatrix.results.outcome import concerns
from torchmatrix.versions import Release, is_same, minor, release
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case, KnownFailure
from torchmatrix_probe.records.conditions import MISMATCHED, STAND_IN, WRITER, Facts

__all__ = [
    "Judgement",
    "Knowledge",
    "Workaround",
    "WorkingStack",
    "bundled_knowledge",
    "load_knowledge",
]


@dataclass(frozen=True)
class Workaround:
    """A way round a known failure, and whether it was tested."""

    case: Case
    text: str
    cost: str
    # It passed on a stack where the failure was red, and that is no stand-in.
    tested: bool
    tested_on_stand_in: bool = False


@dataclass(frozen=True)
class WorkingStack:
    """A published stack to move to, with the pins that matter."""

    stack: str
    pins: Mapping[str, str]


class Knowledge:
    """Answers questions about versions from a list of cases, a run and bisected boundaries."""

    def __init__(
        self,
        cases: Sequence[Case],
        run: Run | Path | None = None,
        boundaries: Sequence[Boundary] = (),
    ) -> None:
        self.cases, self._run, self.boundaries = cases, run, boundaries
        self.failures: Mapping[str, KnownFailure] = {
            case.failure.id: case.failure for case in cases if case.failure
        }

    def with_cases(self, cases: Sequence[Case]) -> "Knowledge":
        """The same measurements, with other cases."""
        other = Knowledge(cases, self._run, self.boundaries)
        other._outline = self._outline
        return other

    @cached_property
    def run(self) -> Run | None:
        """The whole run. Judging needs only its outline, which is quicker to read."""
        from torchmatrix.results.store import read_run

        return read_run(self._run) if isinstance(self._run, Path) else self._run

    def cases_of(self, failure_id: str) -> Sequence[Case]:
        """A known failure's cases: its plain form, its variants and its workarounds."""
        return self._by_failure.get(failure_id, [])

    def affected(self, failure_id: str) -> str:
        """In words, the versions on which its plain form fails. A variant may fail elsewhere."""
        cases = [case for case in self.cases_of(failure_id) if case.fails_on]
        plain = [case for case in cases if case.id == failure_id] or cases
        return describe([condition for case in plain for condition in case.fails_on])

    def workarounds(self, failure_id: str) -> list[Workaround]:
        """A known failure's workarounds, each with whether it was tested."""
        cases = self.cases_of(failure_id)
        red = [
            each
            for each in self._measurements
            if any(each.verdicts.get(case.id) == verdicts.KNOWN_FAILURE for case in cases)
        ]
        found = []
        for case in (case for case in cases if case.workaround):
            on = {STAND_IN in s.versions for s in red if s.verdicts.get(case.id) == verdicts.PASS}
            found.append(Workaround(case, case.workaround, case.cost, False in on, True in on))
        return found

    def judge(self, versions: Mapping[str, str]) -> list[Judgement]:
        """Whether each known failure happens on these versions.

        A case that reads another stack's file needs that stack's versions too, as `writer:NAME`.
        """
        return [self.judge_case(case, versions) for case in self.cases if case.fails_on]

    def judge_case(self, case: Case, versions: Mapping[str, str]) -> Judgement:
        """Whether one case fails on these versions, and how that is known."""
        judged = judge_case(case, versions, self._by_case[case.id], self.newest)
        return with_gpu_results(judged, versions, self.on_gpus) if case.gpus else judged

    def nearest_working_stack(
        self, versions: Mapping[str, str], failure_ids: Iterable[str]
    ) -> WorkingStack | None:
        """The healthy published stack nearest to `versions` on which these failures are absent.

        The page's nearest.js follows the same rule. tests/machinery/nearest.json tests both.
        """
        failures = [self.cases_of(each) for each in failure_ids]
        given = [name for name in versions if name in {"python", *CORE, *self.packages}]
        unstated = (name for name in CORE if name not in versions and name in self.newest)
        today = {name: self.releases[name][self.newest[name]] for name in unstated}

        def cost(stack: MeasuredStack) -> tuple[int, ...]:
            lacking = sum(name not in stack.versions for name in given)
            moves = [
                (name, versions[name], stack.versions[name])
                for name in CORE
                if name in versions and name in stack.versions
            ]
            older = [name for name, was, to in moves if release(name, to) < release(name, was)]
            # A later patch of the same minor release is no step at all.
            far = [name for name, was, to in moves if name in older or minor(was) != minor(to)]
            is_conda = bool(conda_files_of(self._healthy[stack.stack]))
            core = self.distance(stack, versions, far)
            # What is not given is taken to be what an install gives today.
            age = self.distance(stack, today, today)
            return lacking, is_conda, core, len(older), self.distance(stack, versions, given), age

        working = [
            stack
            for stack in self.stacks
            if stack.stack in self._healthy
            if all(self._avoids(stack, cases, versions) for cases in failures)
        ]
        if not (best := min(working, key=cost, default=None)):
            return None
        matter = [name for cases in failures for case in cases for name in pins_that_matter(case)]
        names = ["python", "torch", *(name for name in CORE if name in versions), *matter]
        pins = {name: best.versions[name] for name in names if name in best.versions}
        from_conda = conda_files_of(self._healthy[best.stack])
        pins |= {name: from_conda[name].version for name in pins if name in from_conda}
        return WorkingStack(best.stack, pins | {"python": minor(pins["python"])})

    def distance(
        self, stack: MeasuredStack, versions: Mapping[str, str], names: Iterable[str]
    ) -> int:
        """How many measured releases apart they are. torch counts 4 times, as others follow it."""
        total = 0
        for name in (name for name in names if name in versions and name in stack.versions):
            if not is_same(name, stack.versions[name], versions[name]):
                low, high = sorted(release(name, each[name]) for each in (stack.versions, versions))
                every = list(self.releases[name])
                steps = 1 + max(0, bisect_left(every, high) - bisect_right(every, low))
                total += steps * (4 if name == "torch" else 1)
        return total

    @cached_property
    def stacks(self) -> list[MeasuredStack]:
        """The published stacks, without the stand-ins and those that no resolver would build."""
        return [s for s in self._published if s.is_ordinary and "torch" in s.versions]

    @cached_property
    def on_gpus(self) -> list[GpuResult]:
        """What the GPU cases did on each card, from beside the run. No stand-in is among them."""
        if not isinstance(self._run, Path):
            return []
        return [it for it in read_gpu_results(self._run.parent, self.cases) if not it.is_a_stand_in]

    @cached_property
    def packages(self) -> frozenset[str]:
        """The packages that the cases are about, except the add-ons."""
        names = {name for case in self.cases for name in (*case.needs, *pins_that_matter(case))}
        names -= {"python", "cuda", *ADD_ONS}
        return frozenset(n for n in names if not n.startswith(WRITER))

    @cached_property
    def releases(self) -> Mapping[str, Mapping[Release, str]]:
        """For each name, every version that was measured, oldest first."""
        seen: dict[str, dict[Release, str]] = defaultdict(dict)
        for each in (*self.stacks, *measurements.ends_of(self.boundaries)):
            for name, version in each.versions.items():
                seen[name][release(name, version)] = version
        return {name: dict(sorted(versions.items())) for name, versions in seen.items()}

    @cached_property
    def newest(self) -> Mapping[str, Release]:
        """For each name, the newest release that was measured."""
        return {name: max(seen) for name, seen in self.releases.items() if name != "cuda"}

    @cached_property
    def blockers(self) -> frozenset[str]:
        """The known failures that kept a health check from running on some published stack."""
        health = {case.id for case in self.cases if not case.failure}
        cells = (c for stack in self._outline.stacks for c in stack.cases) if self._outline else ()
        return frozenset(cell.blocked_by for cell in cells if cell.blocked_by and cell.id in health)

    @cached_property
    def _outline(self) -> Outline | None:
        return outline_of(self._run) if self._run else None

    @cached_property
    def _published(self) -> list[MeasuredStack]:
        return list(measurements.stacks_of(self._outline)) if self._outline else []

    @cached_property
    def _measurements(self) -> list[MeasuredStack]:
        exchanges = (
            measurements.exchanges_of(self._outline, self._published) if self._outline else ()
        )
        return [*self._published, *exchanges, *measurements.ends_of(self.boundaries)]

    @cached_property
    def _by_failure(self) -> Mapping[str, list[Case]]:
        found = defaultdict(list)
        for case in self.cases:
            found[case.failure.id if case.failure else ""].append(case)
        return found

    @cached_property
    def _by_case(self) -> Mapping[str, list[MeasuredStack]]:
        ran, silent = defaultdict(list), {verdicts.NOT_RUN, verdicts.BLOCKED, verdicts.ERROR}
        about = {case.id: {each.get(MISMATCHED) for each in case.fails_on} for case in self.cases}
        for each in (each for each in self._measurements if STAND_IN not in each.versions):
            for case_id, verdict in each.verdicts.items():
                # A no-deps stack is evidence only for a case about its mismatch.
                counts = not each.no_deps or about.get(case_id, set()).intersection(each.no_deps)
                if counts and verdict not in silent:
                    ran[case_id].append(each)
        return ran

    @cached_property
    def _healthy(self) -> Mapping[str, StackResult]:
        if not self.run:
            return {}
        pairs = zip(self.run.stacks, health_of(self.run, concerns(self.run)), strict=True)
        return {stack.name: stack for stack, health in pairs if health.state == "healthy"}

    def _avoids(self, stack: MeasuredStack, cases: Sequence[Case], facts: Facts) -> bool:
        """Some form of a failure passed there, and no form failed or is reported to fail."""
        seen = {
            each.verdicts[case.id]
            for case in cases
            if case.fails_on
            for each in self._by_case[case.id]
            if each.stack == stack.stack
            if each.verdicts[case.id] != verdicts.PASS or speaks_for(each, case, facts)
        }
        result, by_id = self._healthy[stack.stack], {case.id: case for case in cases}
        return seen == {verdicts.PASS} and not any(
            case and is_expected_to_fail(cell, case, result)
            for cell in result.cases
            if cell.expected == "fail" and cell.verdict != verdicts.PASS
            for case in [by_id.get(CaseId.parse(cell.id).case)]
        )


@cache
def bundled_knowledge() -> Knowledge:
    """The catalogue, the published run and the boundaries that ship with torchmatrix."""
    cases = load_cases(bundled.CASES, to_run=False)
    run = bundled.PUBLISHED_RUN if bundled.PUBLISHED_RUN.exists() else None
    return Knowledge(cases, run, read_boundaries(bundled.BOUNDARIES))


def load_knowledge(cases: Path | None) -> Knowledge:
    """The bundled knowledge, with the user's folder of cases in place of the catalogue if given."""
    return bundled_knowledge().with_cases(load_cases(cases)) if cases else bundled_knowledge()
