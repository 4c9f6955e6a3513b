"""Run one stack: the function behind both `torchmatrix run` and a nox session."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from torchmatrix.catalogue.folders import CaseFolder, read_folder
from torchmatrix.catalogue.selection import Selection
from torchmatrix.environments.installation import Installation
from torchmatrix.environments.labels import check_label
from torchmatrix.environments.model import Environment
from torchmatrix.environments.pytest_folder import pytest_folder
from torchmatrix.environments.workspaces import SetUpFailed, workspace
from torchmatrix.errors import HostLacks, TorchmatrixError, Unfinished, Uninstallable
from torchmatrix.installers.toolbox import Toolbox
from torchmatrix.runs.model import SET_UP, Cell, Problem, StackResult, Torch, Verdict
from torchmatrix.runs.outcome import accepted_reason
from torchmatrix.stacks.model import Project, Stack
from torchmatrix.workflows.planning import Plan
from torchmatrix.workflows.preparation import installation_of
from torchmatrix_probe import variables, verdicts
from torchmatrix_probe.attempts import Launcher, Suite
from torchmatrix_probe.cases import Case
from torchmatrix_probe.contents import Contents
from torchmatrix_probe.discovery import discover
from torchmatrix_probe.measurement import Measurement
from torchmatrix_probe.redaction import redact


@dataclass(frozen=True)
class Job:
    """What to run on each stack."""

    catalogue: CaseFolder
    project: Project | None
    project_cases: Sequence[CaseFolder]
    selection: Selection
    timeout: float
    # The options that a command needs to run these same cases again.
    repeat_options: Sequence[str]

    @property
    def declared(self) -> list[Case]:
        return [case for folder in (self.catalogue, *self.project_cases) for case in folder.cases]


@dataclass
class Measured:
    result: StackResult
    cases: dict[str, Case] = field(default_factory=dict)


def run_stack(plan: Plan, job: Job, tools: Toolbox, show: Callable[[Cell], None]) -> Measured:
    column = _Column(plan, job, tools, show)
    try:
        with installation_of(plan, tools) as installation:
            column.measure(installation)
        column.account_for_ids()
    except TorchmatrixError as error:
        column.give_up(error)
    except OSError as error:
        column.give_up(Unfinished(str(error)))
    return column.measured


def unfinished(plan: Plan, job: Job, tools: Toolbox) -> Measured:
    """What stands for a stack until it has run, so that a run cut short never looks whole."""
    column = _Column(plan, job, tools, lambda cell: None)
    column.give_up(Unfinished("the run ended before this stack did"))
    return column.measured


class _Column:
    def __init__(self, plan: Plan, job: Job, tools: Toolbox, show: Callable[[Cell], None]) -> None:
        self._stack: Stack = plan.stack
        self._job, self._tools, self._show = job, tools, show
        self._result = StackResult(
            name=plan.stack.name,
            pins=plan.stack.pins_as_text,
            cases=[],
            fingerprint=plan.stack.fingerprint,
            required=plan.stack.required,
            stand_in=plan.stack.stand_in,
            lock=plan.lock,
            notes=[*plan.stack.notes, *(plan.lock.notes if plan.lock else ())],
        )
        self.measured = Measured(self._result)

    def measure(self, installation: Installation | None) -> None:
        if not installation:
            assert self._stack.interpreter
            self._measure_in(Environment(self._stack, self._stack.interpreter), None)
            return
        self._result.lock = installation.lock
        with installation.shared() as prefix:
            self._measure_in(Environment(self._stack, prefix / "bin" / "python"), installation)

    def account_for_ids(self) -> None:
        if any(cell.id == SET_UP and cell.verdict != "pass" for cell in self._result.cases):
            return  # The project's tests were never listed, and that row says why.
        for wanted in self._job.selection.ids:
            if wanted not in self.measured.cases:
                self._add(
                    Case(wanted, Path(), ""), Cell(wanted, "error", "no such case was selected")
                )

    def give_up(self, error: TorchmatrixError) -> None:
        problem = self._result.problem = self._problem(error)
        selected = [case for case in self._job.declared if case.id in self._job.selection]
        waiting = [case for case in selected if case.id not in self.measured.cases]
        for case in waiting or [Case("environment", Path(), "", "Build the stack's environment.")]:
            cell = Cell(case.id, problem.verdict, problem.message)
            cell.surprise = verdicts.is_surprise(cell.verdict, expected_to_fail=False)
            self._add(case, cell, quietly=True)

    def _measure_in(self, environment: Environment, installation: Installation | None) -> None:
        self._tools.tell("asking the environment what it holds")
        contents = environment.examine()
        self._record(environment, contents)
        check_label(self._stack, contents)
        catalogue = self._job.catalogue
        self._run_suite(Suite(catalogue.root), catalogue.cases, environment, contents)
        project = self._job.project
        if not project or self._has_all_that_was_asked_for():
            return
        if not project.setup:
            self._run_project(project, project.root, environment, contents)
            return
        with workspace(self._stack, installation, self._tools) as own:
            try:
                copy = own.set_up(project)
            except (SetUpFailed, HostLacks, Uninstallable) as error:
                self._fail_set_up(project, error)
                return
            self._add(_set_up_case(project), Cell(SET_UP, "pass", ""))
            self._run_project(project, copy, own.environment, own.environment.examine())

    def _has_all_that_was_asked_for(self) -> bool:
        ids = self._job.selection.ids
        return bool(ids) and all(case_id in self.measured.cases for case_id in ids)

    def _record(self, environment: Environment, contents: Contents) -> None:
        result = self._result
        result.python, result.packages = contents.python, dict(contents.packages)
        result.torch = msgspec.convert(contents.torch_to_json(), Torch) if contents.torch else None
        recorded = variables.to_record(environment.variables, self._stack.variables)
        result.variables = {name: redact(value, {}) for name, value in recorded.items()}

    def _run_project(
        self, project: Project, root: Path, environment: Environment, contents: Contents
    ) -> None:
        for folder in ((root / path).resolve() for path in project.cases):
            self._run_suite(Suite(folder), read_folder(folder).cases, environment, contents)
        if project.tests:
            self._run_suite(Suite(root, project.tests), (), environment, contents)

    def _fail_set_up(self, project: Project, error: TorchmatrixError) -> None:
        problem, is_the_hosts = self._problem(error), isinstance(error, HostLacks)
        verdict: Verdict = "not run" if is_the_hosts else "other failure"
        cell = Cell(SET_UP, verdict, problem.message, problem.detail, surprise=not is_the_hosts)
        self._add(_set_up_case(project), cell)
        waiting = [case for folder in self._job.project_cases for case in folder.cases]
        for case in (*waiting, *(Case(path, Path(path), "") for path in project.tests)):
            if case.id in self._job.selection:
                verdict = "not run" if is_the_hosts else "blocked"
                self._add(
                    case, Cell(case.id, verdict, f"{SET_UP}: {problem.message}", blocked_by=SET_UP)
                )

    def _run_suite(
        self, suite: Suite, declared: Sequence[Case], environment: Environment, contents: Contents
    ) -> None:
        with pytest_folder(contents, self._tools) as folder:
            launcher = Launcher(environment.interpreter(folder), suite, self._job.timeout)
            places = {str(suite.root): "<project>" if suite.test_paths else "<cases>"}
            measurement = Measurement(launcher, contents, declared, places)
            for case, cell in self._cells(launcher, measurement, declared):
                self._add(case, msgspec.convert(cell, Cell))
            for cause in measurement.causes.values():
                self._add(cause, msgspec.convert(measurement.cell(cause), Cell))

    def _cells(
        self, launcher: Launcher, measurement: Measurement, declared: Sequence[Case]
    ) -> Iterator[tuple[Case, object]]:
        found = discover(launcher, declared)
        selection = self._job.selection
        # A file that could not be collected may hold a selected case, so its row always counts.
        chosen = [case for case in found.cases if case.id in selection or not case.name]
        together = [case for case in chosen if case.name and launcher.suite.test_paths]
        for case in _without(chosen, together):
            self._tools.tell(f"running {case.id}")
            yield case, measurement.cell(case, found.seen.get(case.id))
        if together:
            self._tools.tell(f"running {len(together)} of the project's tests")
            yield from measurement.cells_together(together)

    def _add(self, case: Case, cell: Cell, quietly: bool = False) -> None:
        if case.id in self.measured.cases:
            twin = self.measured.cases[case.id]
            if twin.file.name != case.file.name or twin.name != case.name or not case.bare:
                raise Unfinished(f"two cases have the id '{case.id}'; rename {case.node}")
            return
        cell.accepted = accepted_reason(cell, self._stack.accepted)
        cell.repeat = self._repeat(cell)
        self.measured.cases[case.id] = case
        self._result.cases.append(cell)
        if not quietly:
            self._show(cell)

    def _repeat(self, cell: Cell) -> str:
        # A cause is measured when what it blocks is.
        victim = next((c for c in self._result.cases if c.blocked_by == cell.id), cell)
        options = self._job.repeat_options
        stack = [] if "--python" in options else ["-s", self._stack.name]
        is_a_case = not self._result.problem and cell.blocked_by != SET_UP
        words = [
            "torchmatrix",
            "run",
            *options,
            *stack,
            *(["--case", victim.id] if is_a_case else []),
        ]
        return " ".join(map(_quoted, words))

    def _problem(self, error: TorchmatrixError) -> Problem:
        places = {str(self._tools.cache.root): "<cache>"}
        message, detail = (redact(text, places) for text in (error.message, error.detail[-32_000:]))
        if isinstance(error, HostLacks):
            return Problem("not run", message, detail)
        return Problem(
            "uninstallable" if isinstance(error, Uninstallable) else "error", message, detail
        )


def _set_up_case(project: Project) -> Case:
    return Case(SET_UP, project.root, "", redact("; ".join(project.setup), {}))


def _without(cases: Iterable[Case], others: Iterable[Case]) -> list[Case]:
    ids = {case.id for case in others}
    return [case for case in cases if case.id not in ids]


def _quoted(word: str) -> str:
    """A path in the home directory is written from ~, which must stay outside the quotes."""
    home = f"{Path.home()}/"
    return f"~/{shlex.quote(word[len(home) :])}" if word.startswith(home) else shlex.quote(word)
