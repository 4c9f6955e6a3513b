"""A project's own tests on both sides, with each difference confirmed by a second run of both."""

import dataclasses
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial

from msgspec.structs import replace

from torchmatrix.check.check_request import CheckRequest
from torchmatrix.check.compare.project_comparison import ProjectComparison
from torchmatrix.check.model import Check
from torchmatrix.check.observers import Observer, scratch_folder
from torchmatrix.check.own_test_results import Difference, compare_tests, holds, new_deprecations
from torchmatrix.check.project_runner import ProjectResults, ProjectRunner
from torchmatrix.explain.explain_log import explain_failure
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.install.locks.model import Lock
from torchmatrix.install.planning import Plan
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.results.model import SET_UP, Cell
from torchmatrix_probe.records import verdicts


def _undated_lock(plan: Plan) -> Lock | None:
    """The lock without its date, since two dates may resolve alike."""
    return plan.lock and replace(plan.lock, as_of=None, notes=())


def _explained(finding: Finding, cell: Cell, plan: Plan) -> Finding:
    """A test's failure, with the cause and the fix that `explain` gives for it."""
    versions = {**plan.lock.versions, "python": plan.lock.python} if plan.lock else {}
    if not (match := explain_failure(cell.message, cell.detail, versions)):
        return finding
    detail = "\n".join(filter(None, [finding.detail, match.summary]))
    return dataclasses.replace(
        finding, detail=detail, fix=match.fix, other_fixes=match.alternatives
    )


@dataclass
class OwnTests:
    """Compares the project's tests on each candidate with one run on the current stack."""

    runner: ProjectRunner
    # None when the current stack could not be built.
    current: Plan | None
    tools: Toolbox
    # They watch the first run on the current stack, which nothing interferes with.
    observers: Sequence[Observer] = ()
    # Set by `compare_numbers`.
    _comparison: ProjectComparison | None = None

    def compare_numbers(self, request: CheckRequest, held: ExitStack) -> None:
        """From now on, also compare what the tests compute, unless the request says not to."""
        if request.compares and self.runner.has_tests:
            folder = held.enter_context(scratch_folder(self.tools))
            self._comparison = ProjectComparison(
                self.runner, self.current, self.tools, folder, request
            )

    def add_to(
        self,
        check: Check,
        candidate: Plan,
        files: Collection[str],
        observers: Sequence[Observer] = (),
    ) -> dict[str, float]:
        """Run the tests on the candidate, repeat those that differ, and report the differences.

        `observers` watch the first run on the candidate. Returns, for each test whose numbers are
        the same ("" outside tests), when the first run on the current stack computed the last.
        """
        runner, comparison = self.runner, self._comparison
        if not runner.has_tests:
            check.not_checked.insert(0, "your code at run time (add --tests or --command)")
        if not (runner.has_tests or runner.setup):
            return {}
        before = self.results_on_current
        is_the_same = self.current and _undated_lock(self.current) == _undated_lock(candidate)
        observers = [*observers, *([comparison.new_candidate()] if comparison else [])]
        after = (
            before if before and is_the_same else runner.run(candidate, self.tools, None, observers)
        )
        found = compare_tests(before.cells if before else None, after.cells, files)
        found.breaks = [_explained(each, after.cells[each.id], candidate) for each in found.breaks]
        differing = [each.id for each in (*found.breaks, *found.fixes)]
        names = [name for side in (before or ProjectResults(), after) for name in side.cells]
        only = {name for name in names if any(holds(row, name) for row in differing)}
        again = self._again(only, candidate) if differing else Difference()
        if set(differing) - {each.id for each in (*again.breaks, *again.fixes)}:
            again = self._again(None, candidate)  # It may take the tests before it to show.
        for into, first, second in (
            (check.breaks, found.breaks, again.breaks),
            (check.fixes, found.fixes, again.fixes),
        ):
            confirmed = {each.id for each in second}
            into += [each for each in first if each.id in confirmed]
            for name in (each.id for each in first if each.id not in confirmed):
                check.unchecked.append(
                    Unchecked(name, "its results differed, but not a second time")
                )
        check.existing += found.existing
        check.unchecked += found.unchecked
        known = {(each.file, each.line) for each in check.deprecations}
        warned = new_deprecations(before.warnings if before else "", after.warnings, files)
        check.deprecations += [each for each in warned if (each.file, each.line) not in known]
        passed = [
            sum(c.verdict == verdicts.PASS and c.id != SET_UP for c in side.cells.values())
            for side in (before or ProjectResults(), after)
        ]
        if runner.has_tests:
            earlier = f" and {passed[0]} on the current stack" if before else ""
            check.checked.append(f"your tests ({passed[1]} passed on the candidate{earlier})")
        if comparison and not is_the_same:
            return comparison.add_to(check, candidate, before, after)
        check.not_checked += ["your numbers"] if runner.has_tests and not is_the_same else []
        return {}

    @cached_property
    def results_on_current(self) -> ProjectResults | None:
        """The first run on the current stack, which is made when it is first asked for."""
        if not self.current:
            return None
        recorders = [self._comparison.recorder] if self._comparison else []
        return self.runner.run(self.current, self.tools, observers=[*self.observers, *recorders])

    def _again(self, only: set[str] | None, candidate: Plan) -> Difference:
        self.tools.tell("confirming the differences of your tests on both sides")
        again = partial(self.runner.run, tools=self.tools, only=only)
        before = again(self.current).cells if self.current else None
        return compare_tests(before, again(candidate).cells, ())
