"""Fill one stack's column, from its environment or from the result cache."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import msgspec

from torchmatrix.catalogue.folders import CaseFolder, read_folder
from torchmatrix.errors import HostLacks, TorchmatrixError, Unfinished, Uninstallable
from torchmatrix.install.environments.installation import Installation
from torchmatrix.install.environments.labels import check_label
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.environments.projects import OpenProject, open_project
from torchmatrix.install.environments.pytest_folder import pytest_folder
from torchmatrix.install.environments.wheel_seals import changed_wheels
from torchmatrix.install.environments.workspaces import SetUpFailed, workspace
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Project
from torchmatrix.results.model import SET_UP, Cell, Torch, Verdict
from torchmatrix.run.column import Column, problem_of
from torchmatrix.run.result_cache import CaseMemory, Results, is_lasting
from torchmatrix_probe.fork import protocol
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.cases import Case, Written
from torchmatrix_probe.redaction import redact
from torchmatrix_probe.runner import discovery, variables
from torchmatrix_probe.runner.attempts import Launcher, Suite
from torchmatrix_probe.runner.contents import Contents, with_torch
from torchmatrix_probe.runner.measurement import Measurement
from torchmatrix_probe.runner.scheduler import Scheduler

_Tests = dict[str, tuple[Case, Cell]]
# While some cases wait for one import, these keep the other cores busy. The scheduler still limits
# how many run at once.
_CASES_AHEAD = 4


class NotCached(Exception):
    """Something has to be measured, so the stack needs its environment."""


@dataclass(frozen=True)
class _NoLauncher(Launcher):
    def _launch(self, launch: object) -> NoReturn:
        raise NotCached


@dataclass(frozen=True)
class Measurer:
    column: Column
    environment: Environment
    installation: Installation | None
    results: Results
    tools: Toolbox
    scheduler: Scheduler
    # Where the files that stacks exchange are kept.
    shelf: Path

    def fill_from_cache(self) -> None:
        """Fill the column from the result cache, or raise NotCached. Starts no process."""
        contents = self.results.get("contents", Contents)
        if not contents or self._project:
            raise NotCached
        interpreter, job = self.environment.interpreter(), self.column.job
        self._record(contents)
        launcher = _NoLauncher(interpreter, Suite(job.catalogue.root), job.timeout)
        self._run_cases(launcher, contents, job.catalogue)
        self._report_missing_ids()

    def measure(self) -> None:
        """Fill the column by running the cases, and then the project."""
        job = self.column.job
        with self._opened(job.catalogue) as (launcher, contents):
            self._record(contents)
            self._run_cases(launcher, contents, job.catalogue)
        if self._project and (self.column.missing_ids or not job.selection.ids):
            # A team's tests may count on having the ports, the GPUs and their folder to themselves.
            with self.scheduler.slot(alone=True):
                own = replace(self, results=Results(None), scheduler=Scheduler())
                own._run_project(self._project, contents)
        self._check_installed_files()
        self._report_missing_ids()

    def _check_installed_files(self) -> None:
        """Stacks share their files, so a case or test that edits one spoils every stack's cells."""
        is_own_code = self._project or not self.column.job.catalogue.is_bundled
        if not (is_own_code and self.installation):
            return
        if changed := changed_wheels(self.environment.prefix, self.tools):
            self.results.forget()
            self.column.clear()
            raise Unfinished(
                f"installed files of {', '.join(changed)} were changed while this stack ran; "
                "code that edits them needs a private environment, which 'setup:' gives"
            )

    @property
    def _project(self) -> Project | None:
        return self.column.job.project

    @contextmanager
    def _opened(self, folder: CaseFolder) -> Iterator[tuple[Launcher, Contents]]:
        job = self.column.job
        contents = self.environment.examine(ask_torch=False)
        with ExitStack() as held:
            is_bare = all(case.bare for case in job.chosen(folder.cases))
            # A case that is not selected may still be run, as the cause of one that is.
            is_bare &= all(case.bare for case in folder.blockers)
            side = ""
            if not (is_bare and folder.evident_collection):
                side = held.enter_context(pytest_folder(contents, self.tools))
            interpreter = self.environment.interpreter(side)
            forks = held.enter_context(interpreter.forks(job.timeout, self.scheduler))
            forks = forks if job.fork else None
            if forks and not any(case.bare for case in job.chosen(folder.cases)):
                is_plain = not (interpreter.adjusts_pytest or folder.may_have_conftest)
                session = [Suite(folder.root).session] if is_plain else []
                forks.first = [protocol.PYTEST, *session]
            contents = with_torch(contents, interpreter, forks)
            self.results.put("contents", contents if is_lasting(contents) else None)
            suite = Suite(folder.root)
            launcher = Launcher(
                interpreter,
                suite,
                job.timeout,
                self.scheduler,
                forks,
                self.shelf,
                folder.is_bundled,
            )
            yield launcher, contents

    def _record(self, contents: Contents) -> None:
        result, stack = self.column.result, self.column.stack
        result.python, result.packages = contents.python, dict(contents.packages)
        result.torch = msgspec.convert(contents.torch_to_json(), Torch) if contents.torch else None
        recorded = variables.to_record(self.environment.variables, stack.variables)
        result.variables = {name: redact(value, {}) for name, value in recorded.items()}
        check_label(stack, contents)
        self.column.narrow_to(contents.versions, has_gpu=bool(result.torch and result.torch.gpus))

    def _run_cases(self, launcher: Launcher, contents: Contents, folder: CaseFolder) -> None:
        memory = None
        if self.results.is_kept:
            memory = CaseMemory(self.results, folder.digests, contents, self.shelf)
        places = {str(folder.root): "<cases>"}
        measurement = Measurement(
            launcher, contents, folder.cases, places, memory, confirms_all=self.column.job.confirm
        )
        collection = folder.evident_collection or discovery.collect(launcher)
        found = discovery.discover(collection, launcher.suite, folder.cases)
        cases = self.column.job.chosen(found.cases)
        is_live = not isinstance(launcher, _NoLauncher)
        unseen = [case for case in cases if case.id not in found.seen and is_live]
        pool = ThreadPoolExecutor(self.scheduler.jobs + _CASES_AHEAD)
        try:
            # In the order of their imports, so that each server's cases come together.
            for case in sorted(unseen, key=lambda case: tuple(case.imports)):
                pool.submit(measurement.try_ahead, case)
            for case in cases:
                if is_live:
                    self.tools.status(f"running {case.id}")
                self._add(case, measurement.cell(case, found.seen.get(case.id)))
        finally:
            pool.shutdown(cancel_futures=True)
        for cause in measurement.causes.values():
            self._add(cause, measurement.cell(cause))
        for case in (case for case in cases if case.writes):
            self.column.written[case.writes] = self._written(case, measurement, contents)

    def _written(self, case: Case, measurement: Measurement, contents: Contents) -> Written:
        stack, cell = self.column.stack.name, measurement.cell(case)
        if cell["verdict"] == verdicts.PASS:
            return Written(stack, contents.versions, self.shelf / measurement.wrote(case))
        reason = f"on {stack}, {case.id} is {cell['verdict']}"
        return Written(stack, contents.versions, None, reason, cell["verdict"] == verdicts.ERROR)

    def _add(self, case: Case, cell: object) -> None:
        self.column.add(case, msgspec.convert(cell, Cell))

    def _report_missing_ids(self) -> None:
        for wanted in self.column.missing_ids:
            cell = Cell(wanted, "error", "no such case was selected")
            self.column.add(Case(wanted, Path(), ""), cell)

    def _run_project(self, project: Project, contents: Contents) -> None:
        with ExitStack() as held:
            try:
                inside, opened = self._in_a_copy(project, held)
            except (SetUpFailed, HostLacks, Uninstallable) as error:
                self._fail_set_up(project, error)
                return
            if project.setup:
                self.column.add(_set_up_case(project), Cell(SET_UP, "pass", ""))
                contents = inside.environment.examine()
            for folder in (read_folder(opened.root / path) for path in project.cases):
                with inside._opened(folder) as (launcher, _):
                    inside._run_cases(launcher, contents, folder)
            tests = inside._run_tests(opened, project, contents, confirm=True)
        if any(cell.verdict == verdicts.FLAKY for _, cell in tests.values()):
            tests |= self._failing_in_order(project, contents, tests)
        for case, cell in tests.values():
            self.column.add(case, cell)

    def _in_a_copy(self, project: Project, held: ExitStack) -> tuple["Measurer", OpenProject]:
        if project.setup:
            own = held.enter_context(workspace(self.column.stack, self.installation, self.tools))
            opened = held.enter_context(own.set_up(project))
        else:
            opened = held.enter_context(open_project(project, self.environment, self.tools))
        return replace(self, environment=opened.environment), opened

    def _run_tests(
        self, opened: OpenProject, project: Project, contents: Contents, confirm: bool
    ) -> _Tests:
        if not project.tests:
            return {}
        suite = Suite(opened.root, project.tests)
        with pytest_folder(contents, self.tools) as side:
            launcher = Launcher(self.environment.interpreter(side), suite, self.column.job.timeout)
            measurement = Measurement(launcher, contents, (), opened.labels)
            found = discovery.discover(discovery.collect(launcher), suite, ())
            cases = self.column.job.chosen(found.cases)
            cells = [(c, measurement.cell(c, found.seen.get(c.id))) for c in cases if not c.name]
            if together := [case for case in cases if case.name]:
                self.tools.tell(f"running {len(together)} of the project's tests")
                cells += measurement.cells_together(together, confirm)
        tests = {case.id: (case, msgspec.convert(cell, Cell)) for case, cell in cells}
        for _, cell in tests.values():
            if fault := opened.fault_of_the_copy(cell.message):
                cell.verdict, cell.message, cell.surprise = "error", fault, False
        return tests

    def _failing_in_order(self, project: Project, contents: Contents, first: _Tests) -> _Tests:
        """Of the tests that passed when repeated alone, those that fail in a second full run."""
        self.tools.tell("a test passed only when repeated alone; running all of them again")
        with ExitStack() as held:
            inside, opened = self._in_a_copy(project, held)
            second = inside._run_tests(opened, project, contents, confirm=False)
        failing = {
            name: (case, cell)
            for name, (case, cell) in second.items()
            if name in first and first[name][1].verdict == verdicts.FLAKY and cell.surprise
        }
        for _, cell in failing.values():
            cell.message += " (in each full run of the tests; it passes when repeated alone)"
        return failing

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


def _set_up_case(project: Project) -> Case:
    return Case(SET_UP, project.root, "", redact("; ".join(project.setup), {}))
