"""Compare the numbers of a project's tests and command, on real stacks."""

from functools import partial
from pathlib import Path

from torchmatrix.check.check_request import CheckRequest
from torchmatrix.check.compare.comparer import Comparer
from torchmatrix.check.compare.reporting import add_nothing_compared, add_numbers
from torchmatrix.check.model import Check
from torchmatrix.check.observers import Observer
from torchmatrix.check.own_test_results import COMMAND
from torchmatrix.check.project_runner import ProjectResults, ProjectRunner
from torchmatrix.install.planning import Plan
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.results.model import SET_UP
from torchmatrix_probe.records import verdicts


class ProjectComparison:
    """The caller makes the first run on each stack, with an observer from here."""

    def __init__(
        self,
        runner: ProjectRunner,
        current: Plan | None,
        tools: Toolbox,
        folder: Path,
        request: CheckRequest,
    ) -> None:
        self._runner, self._tools, self._accepted = runner, tools, request.accepted
        self._comparer = Comparer(
            folder, partial(self._run, "current stack", current), request.tolerance
        )
        # For the first run on the current stack.
        self.recorder = self._comparer.current

    @property
    def has_recorded(self) -> bool:
        """Whether the first run on the current stack gave anything to compare with."""
        return any(file.stat().st_size for file in self.recorder.folder.glob("*.jsonl"))

    def new_candidate(self) -> Observer:
        """The observer for the first run on a candidate."""
        self._candidate = self._comparer.new_candidate()
        return self._candidate

    def add_to(
        self, check: Check, candidate: Plan, before: ProjectResults | None, after: ProjectResults
    ) -> dict[str, float]:
        """Report how the first runs' numbers differ, and return `Numbers.equal_until`."""
        passed = _passed(after) & _passed(before or after)
        if not before:
            if passed:
                add_nothing_compared(check, "there is no current stack to compare with")
            return {}
        failed = {*before.cells, *after.cells} - passed - {SET_UP}
        failed |= {""} if COMMAND in failed else set()
        numbers = self._comparer.compare(
            self._candidate, partial(self._run, "candidate", candidate), failed
        )
        # With nothing that passed on the candidate, its failures are the answer.
        if _passed(after) or numbers.has_compared:
            add_numbers(check, numbers, self._accepted)
        return numbers.equal_until

    def _run(self, side: str, plan: Plan | None, observer: Observer) -> None:
        assert plan
        self._tools.tell(f"running again on the {side}, to tell a real difference from chance")
        self._runner.run(plan, self._tools, observers=[observer])


def _passed(results: ProjectResults) -> set[str]:
    return {n for n, cell in results.cells.items() if cell.verdict == verdicts.PASS and n != SET_UP}
