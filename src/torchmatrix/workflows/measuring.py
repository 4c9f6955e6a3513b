"""Run one stack: the function behind both `torchmatrix run` and a nox session."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from torchmatrix.catalogue.folders import read_folder
from torchmatrix.environments.installation import Installation
from torchmatrix.environments.labels import check_label
from torchmatrix.environments.model import Environment
from torchmatrix.environments.pytest_folder import pytest_folder
from torchmatrix.environments.workspaces import SetUpFailed, workspace
from torchmatrix.errors import HostLacks, TorchmatrixError, Unfinished, Uninstallable
from torchmatrix.installers.toolbox import Toolbox
from torchmatrix.runs.model import SET_UP, Cell, Torch, Verdict
from torchmatrix.stacks.model import Project
from torchmatrix.workflows.column import Column, Job, problem_of
from torchmatrix.workflows.planning import Plan
from torchmatrix.workflows.preparation import installation_of
from torchmatrix_probe import variables
from torchmatrix_probe.attempts import Launcher, Suite
from torchmatrix_probe.cases import Case
from torchmatrix_probe.contents import Contents
from torchmatrix_probe.discovery import discover
from torchmatrix_probe.measurement import Measurement
from torchmatrix_probe.redaction import redact


def run_stack(plan: Plan, job: Job, tools: Toolbox, show: Callable[[Cell], None]) -> Column:
    column = Column(plan, job, show)
    measurer = _Measurer(column, tools)
    try:
        with installation_of(plan, tools) as installation:
            if installation:
                column.result.lock = installation.lock
                with installation.shared() as prefix:
                    measurer.measure(Environment(plan.stack, prefix / "bin/python"), installation)
            elif plan.stack.interpreter:
                measurer.measure(Environment(plan.stack, plan.stack.interpreter), None)
    except TorchmatrixError as error:
        column.give_up(problem_of(error, tools.cache.root))
    except OSError as error:
        column.give_up(problem_of(Unfinished(str(error)), tools.cache.root))
    return column


@dataclass(frozen=True)
class _Measurer:
    column: Column
    tools: Toolbox

    def measure(self, environment: Environment, installation: Installation | None) -> None:
        column, job = self.column, self.column.job
        self.tools.tell("asking the environment what it holds")
        contents = environment.examine()
        self._record(environment, contents)
        check_label(column.stack, contents)
        self._run_suite(Suite(job.catalogue.root), job.catalogue.cases, environment, contents)
        wants_more = column.missing_ids or not job.selection.ids
        if job.project and wants_more and not job.project.setup:
            self._run_project(job.project, job.project.root, environment, contents)
        elif job.project and wants_more:
            with workspace(column.stack, installation, self.tools) as own:
                try:
                    copy = own.set_up(job.project)
                except (SetUpFailed, HostLacks, Uninstallable) as error:
                    self._fail_set_up(job.project, error)
                    return
                column.add(_set_up_case(job.project), Cell(SET_UP, "pass", ""))
                self._run_project(job.project, copy, own.environment, own.environment.examine())
        for wanted in column.missing_ids:
            column.add(Case(wanted, Path(), ""), Cell(wanted, "error", "no such case was selected"))

    def _record(self, environment: Environment, contents: Contents) -> None:
        result = self.column.result
        result.python, result.packages = contents.python, dict(contents.packages)
        result.torch = msgspec.convert(contents.torch_to_json(), Torch) if contents.torch else None
        recorded = variables.to_record(environment.variables, self.column.stack.variables)
        result.variables = {name: redact(value, {}) for name, value in recorded.items()}

    def _run_project(
        self, project: Project, root: Path, environment: Environment, contents: Contents
    ) -> None:
        for folder in ((root / path).resolve() for path in project.cases):
            self._run_suite(Suite(folder), read_folder(folder).cases, environment, contents)
        if project.tests:
            self._run_suite(Suite(root, project.tests), (), environment, contents)

    def _fail_set_up(self, project: Project, error: TorchmatrixError) -> None:
        column, is_the_hosts = self.column, isinstance(error, HostLacks)
        problem = problem_of(error, self.tools.cache.root)
        verdict: Verdict = "not run" if is_the_hosts else "other failure"
        cell = Cell(SET_UP, verdict, problem.message, problem.detail, surprise=not is_the_hosts)
        column.add(_set_up_case(project), cell)
        verdict, message = "not run" if is_the_hosts else "blocked", f"{SET_UP}: {problem.message}"
        waiting = [case for folder in column.job.project_cases for case in folder.cases]
        for case in (*waiting, *(Case(path, Path(path), "") for path in project.tests)):
            if case.id in column.job.selection:
                column.add(case, Cell(case.id, verdict, message, blocked_by=SET_UP))

    def _run_suite(
        self, suite: Suite, declared: Sequence[Case], environment: Environment, contents: Contents
    ) -> None:
        with pytest_folder(contents, self.tools) as folder:
            launcher = Launcher(environment.interpreter(folder), suite, self.column.job.timeout)
            places = {str(suite.root): "<project>" if suite.test_paths else "<cases>"}
            measurement = Measurement(launcher, contents, declared, places)
            for case, cell in self._cells(launcher, measurement, declared):
                self.column.add(case, msgspec.convert(cell, Cell))
            for cause in measurement.causes.values():
                self.column.add(cause, msgspec.convert(measurement.cell(cause), Cell))

    def _cells(
        self, launcher: Launcher, measurement: Measurement, declared: Sequence[Case]
    ) -> Iterator[tuple[Case, object]]:
        found = discover(launcher, declared)
        together = []
        for case in found.cases:
            # A file that could not be collected may hold a selected case, so its row always counts.
            if case.name and case.id not in self.column.job.selection:
                continue
            if case.name and launcher.suite.test_paths:
                together.append(case)
            else:
                self.tools.tell(f"running {case.id}")
                yield case, measurement.cell(case, found.seen.get(case.id))
        if together:
            self.tools.tell(f"running {len(together)} of the project's tests")
            yield from measurement.cells_together(together)


def _set_up_case(project: Project) -> Case:
    return Case(SET_UP, project.root, "", redact("; ".join(project.setup), {}))
