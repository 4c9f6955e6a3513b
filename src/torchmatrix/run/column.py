"""One stack's result as it fills up, with what the matrix accepts and what repeats each cell."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import CaseFolder
from torchmatrix.catalogue.selection import Selection
from torchmatrix.errors import HostLacks, TorchmatrixError, Unfinished, Uninstallable
from torchmatrix.install.planning import Plan
from torchmatrix.matrix.model import Project
from torchmatrix.results.model import ENVIRONMENT, PROJECT_SUITE, SET_UP, Cell, Problem, StackResult
from torchmatrix.results.outcome import accepted_reason
from torchmatrix.uses.cases_met import CasesMet, ProjectCode
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.cases import Case, Written
from torchmatrix_probe.redaction import also_hide, redact
from torchmatrix_probe.runner import imports
from torchmatrix_probe.runner.attempts import WHOLE_SUITE

_HOME = os.path.expanduser("~/")
_ENVIRONMENT = Case(ENVIRONMENT, Path(), "", "Build the stack's environment.")


@dataclass(frozen=True)
class Job:
    """What to run on each stack."""

    catalogue: CaseFolder
    project: Project | None
    project_cases: Sequence[CaseFolder]
    selection: Selection
    timeout: float
    # The options that a command needs to run these same cases again.
    repeat_options: Sequence[str] = ()
    jobs: int = 1
    fresh: bool = False
    fork: bool = True
    # Whether every verdict is repeated alone in a fresh interpreter, as a surprise is.
    confirm: bool = False
    # For each file that cases exchange, what each writer made of it.
    written: Mapping[str, Sequence[Written]] = field(default_factory=dict)
    code: ProjectCode | None = None
    # The catalogue's cases that this code can meet, and whether the others are left out.
    meets: CasesMet | None = None
    narrows: bool = False

    def meeting(self, met: CasesMet) -> "Job":
        """The job for a project that can meet these cases, of those that it could meet so far."""
        kept = {name: at for name, at in met.items() if self.meets is None or name in self.meets}
        return replace(self, meets=kept)

    @cached_property
    def left_out(self) -> set[str]:
        """The ids of the catalogue's cases that are not run."""
        ids = {case.id for case in self.catalogue.cases}
        return ids.difference(self.meets or ()) if self.narrows else set()

    @cached_property
    def suites(self) -> tuple[str, str]:
        """Names for the --cases folder and the project, that are the same in any checkout."""
        root, project = self.catalogue.root, self.project
        options = dict(zip(self.repeat_options[::2], self.repeat_options[1::2], strict=False))
        return (
            "" if root == bundled.CASES else f"cases in {os.path.relpath(root)}",
            PROJECT_SUITE + os.path.relpath(options.get("--matrix", "matrix.yaml"))
            if project
            else "",
        )

    def suite_of(self, case: Case) -> str:
        """The name of the user's suite that the case belongs to.

        Nothing for a bundled case, which a release may drop, and for a row that is no test.
        """
        if not case.name or case.file == Path(imports.__file__):
            return ""
        return self.suites[0 if case.file.is_relative_to(self.catalogue.root) else 1]

    def is_the_projects(self, case: Case) -> bool:
        """Whether the case is the project's set-up, or one of its tests, test files or cases."""
        is_ours = case is _ENVIRONMENT or case.file == Path(imports.__file__)
        return bool(self.project) and not (is_ours or case.file.is_relative_to(self.catalogue.root))

    def chosen(self, cases: Sequence[Case]) -> list[Case]:
        """The selected cases, with one row for each writer of a case that reads a file."""
        rows = [
            row
            for case in cases
            if case.id not in self.left_out
            for row in [case.reading(each) for each in self.written.get(case.reads, ())] or [case]
        ]
        # A file that could not be collected may hold a selected case, so its row always counts.
        return [case for case in rows if not case.name or case.id in self.selection]


class Column:
    def __init__(
        self, plan: Plan, job: Job, show: Callable[["Column", Cell], None] | None = None
    ) -> None:
        also_hide(plan.stack.variables)
        self.stack, self.job, self._show = plan.stack, job, show
        self.cases: dict[str, Case] = {}
        self.suites: dict[str, str] = {}
        self.written: dict[str, Written] = {}
        self._first_blocked_by: dict[str, str] = {}
        self.result = StackResult(
            name=plan.stack.name,
            pins=plan.stack.pins_as_text,
            cases=[],
            fingerprint=plan.stack.fingerprint,
            required=plan.stack.required,
            stand_in=plan.stack.stand_in,
            no_deps=list(plan.stack.no_deps),
            lock=plan.lock,
            notes=[*plan.stack.notes, *(plan.lock.notes if plan.lock else ())],
            tags=list(plan.stack.tags),
            suites=list(filter(None, job.suites)) if job.selection.is_everything else [],
            accept=dict(plan.stack.accepted),
            meets=job.meets,
        )

    @classmethod
    def unfinished(cls, plan: Plan, job: Job) -> "Column":
        """What stands for a stack until it has run, so that a run cut short never looks whole."""
        column = cls(plan, job)
        column.give_up(Problem("error", "the run ended before this stack did"))
        return column

    def narrow_to(self, versions: Mapping[str, str], *, has_gpu: bool) -> None:
        """Keep the cases that the project's code can meet on the versions that were installed."""
        if self.job.code:
            self.job = self.job.meeting(self.job.code.cases_met(versions, has_gpu=has_gpu))
            self.result.meets = self.job.meets

    def add(self, case: Case, cell: Cell) -> None:
        """Add a case's cell, unless it has one already."""
        if case.id in self.cases:
            if self.cases[case.id].node != case.node:
                raise Unfinished(f"two cases have the id '{case.id}'; rename {case.node}")
            return
        cell.accepted = accepted_reason(cell, self.stack.accepted)
        self._append(case, cell)
        if self._show:
            self._show(self, cell)

    def clear(self) -> None:
        """Take back every cell."""
        self.cases.clear()
        self.written.clear()
        self.result.cases.clear()

    def give_up(self, problem: Problem) -> None:
        """Give the problem's verdict to every case that has no cell yet."""
        self.result.problem = problem
        folders = (self.job.catalogue, *self.job.project_cases)
        waiting = [
            case
            for folder in folders
            for case in self.job.chosen(folder.cases)
            if case.id not in self.cases
        ]
        # Accepting a case's failure does not accept a stack that cannot be built.
        accepted = accepted_reason(Cell(_ENVIRONMENT.id, problem.verdict, ""), self.stack.accepted)
        surprise = verdicts.is_surprise(problem.verdict, expected_to_fail=False)
        for case in waiting or [_ENVIRONMENT]:
            cell = Cell(case.id, problem.verdict, problem.message)
            cell.surprise, cell.accepted = surprise, accepted
            self._append(case, cell)

    @property
    def missing_ids(self) -> list[str]:
        """Those that --case asked for and that have no cell yet."""
        held = {
            *self.cases,
            *(CaseId.parse(name).case for name, c in self.cases.items() if c.given),
        }
        return [wanted for wanted in self.job.selection.ids if wanted not in held]

    def _append(self, case: Case, cell: Cell) -> None:
        cell.repeat = self._repeat(case, cell)
        self.cases[case.id], self.suites[case.id] = case, self.job.suite_of(case)
        if cell.blocked_by:
            self._first_blocked_by.setdefault(cell.blocked_by, cell.id)
        self.result.cases.append(cell)

    def _repeat(self, case: Case, cell: Cell) -> str:
        words = ["torchmatrix", "run", "--fresh", *self.job.repeat_options]
        if "--python" not in words:
            writer = [case.given.stack] if case.given else []
            words += ["-s", *dict.fromkeys([self.stack.name, *writer])]
        if not self.result.problem and cell.blocked_by != SET_UP and cell.id != WHOLE_SUITE:
            # A cause is measured when what it blocks is.
            words += ["--case", self._first_blocked_by.get(cell.id, cell.id)]
        return " ".join(map(_quoted, words))


def problem_of(error: TorchmatrixError, cache: Path) -> Problem:
    """The verdict and message for a stack that an error kept from being measured."""
    places = {str(cache): "<cache>"}
    message, detail = redact(error.message, places), redact(error.detail, places)[-32_000:]
    if isinstance(error, HostLacks):
        return Problem("not run", message, detail)
    blames_the_stack = isinstance(error, Uninstallable)
    return Problem("uninstallable" if blames_the_stack else "error", message, detail)


def _quoted(word: str) -> str:
    """A path in the home directory is written from ~, which must stay outside the quotes."""
    return f"~/{shlex.quote(word[len(_HOME) :])}" if word.startswith(_HOME) else shlex.quote(word)
