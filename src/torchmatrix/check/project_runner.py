"""Run a project's own tests and command on one stack."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from torchmatrix.catalogue.folders import CaseFolder
from torchmatrix.catalogue.selection import Selection
from torchmatrix.check.check_request import CheckRequest
from torchmatrix.check.kept_workspaces import KeptWorkspaces
from torchmatrix.check.observers import Observer, add_sitecustomize, observer_variables
from torchmatrix.check.own_test_results import COMMAND, holds
from torchmatrix.errors import HostLacks, InputError, TorchmatrixError, Uninstallable
from torchmatrix.install.environments import compilers
from torchmatrix.install.environments.projects import prepare_copies
from torchmatrix.install.environments.workspaces import SetUpFailed, Workspace
from torchmatrix.install.planning import Plan
from torchmatrix.install.preparation import workspace_of
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Kind, Pin, Project, Stack
from torchmatrix.results.model import SET_UP, Cell
from torchmatrix.run.column import Job
from torchmatrix.run.pool import run_stacks
from torchmatrix_probe.redaction import redact
from torchmatrix_probe.runner.processes import Ended, describe_exit

Run = Callable[[str, Sequence[Observer]], Ended]


@dataclass
class ProjectResults:
    """What the project's tests and command did on one stack."""

    cells: dict[str, Cell] = field(default_factory=dict)
    # What was printed of warnings, as `file:line: Category: message`.
    warnings: str = ""


@dataclass(frozen=True)
class ProjectRunner:
    """Runs the project's set-up, tests and command in a private copy."""

    root: Path
    # Files or folders, each perhaps with `::test_name`.
    tests: Sequence[str]
    command: str | None
    setup: Sequence[str]
    timeout: float
    shared: tuple[Path, ...]
    # A job has one. None of its cases is selected here.
    catalogue: CaseFolder
    workspaces: KeptWorkspaces = field(default_factory=KeptWorkspaces)

    @classmethod
    def of(cls, request: CheckRequest, catalogue: CaseFolder) -> "ProjectRunner":
        """The runner for a request, whose paths are checked to exist."""
        path = request.path.resolve()
        root = path if path.is_dir() else path.parent
        tests = [_from(root, each, "--tests") for each in request.tests]
        shared = tuple((root / _from(root, each, "--share")).resolve() for each in request.share)
        if any(map(root.is_relative_to, shared)):
            raise InputError("--share takes a folder of data, and not the project itself")
        return cls(root, tests, request.command, request.setup, request.timeout, shared, catalogue)

    @property
    def project(self) -> Project:
        """The same, as the `project:` of a matrix."""
        paths = tuple(dict.fromkeys(each.partition("::")[0] for each in self.tests))
        return Project(self.root, setup=tuple(self.setup), tests=paths, shared=self.shared)

    def prepare(self, stacks: Sequence[Stack], tools: Toolbox) -> None:
        """Stop before anything is built, if the project cannot be copied."""
        # A command needs the folder just as a test does.
        project = replace(self.project, tests=self.project.tests or (".",))
        prepare_copies(
            project if self.has_tests or self.setup else None, map(self.equipped, stacks), tools
        )

    @property
    def has_tests(self) -> bool:
        """Whether there are tests or a command to run."""
        return bool(self.tests or self.command)

    def equipped(self, stack: Stack) -> Stack:
        """The stack with the shared folders, and with pytest if the command needs one."""
        stack = replace(stack, shared=self.shared)
        if "pytest" not in (self.command or "") or stack.pin("pytest") or stack.interpreter:
            return stack
        return replace(stack, pins=(*stack.pins, Pin("pytest", "any", Kind.ANY)))

    def run(
        self,
        plan: Plan,
        tools: Toolbox,
        only: Collection[str] | None = None,
        observers: Sequence[Observer] = (),
    ) -> ProjectResults:
        """Run everything on a stack, or `only` the tests with these ids."""
        tried = ProjectResults()
        if self.tests and (only is None or set(only) - {COMMAND}):
            self._run_tests(self._with_src(plan), tools, only, observers, tried)
        if (self.command or (self.setup and not self.tests)) and (
            only is None or {COMMAND, SET_UP} & set(only)
        ):
            self._run_command(plan, tools, observers, tried)
        return tried

    @contextmanager
    def opened(self, plan: Plan, tools: Toolbox) -> Iterator[Run]:
        """Set up one private copy, and give a function that runs a shell command in it."""
        with self.repeatable(plan, tools) as next_copy, next_copy() as run:
            yield run

    @contextmanager
    def repeatable(
        self, plan: Plan, tools: Toolbox
    ) -> Iterator[Callable[[], AbstractContextManager[Run]]]:
        """Keep one private environment, in which each run opens a fresh copy of the project.

        A set-up may take long, so a project that has one keeps its first copy.
        """
        open_one = partial(workspace_of, self._with_src(plan), tools)
        if self.setup:
            with open_one() as own, self._copy_in(own) as run:
                yield lambda: nullcontext(run)
        else:
            with self.workspaces.of(plan, open_one) as own:
                yield lambda: self._copy_in(own)

    @contextmanager
    def _copy_in(self, own: Workspace) -> Iterator[Run]:
        with own.set_up(self.project) as opened:
            add_sitecustomize(own.environment.prefix)
            # Later filters win, so the user's own stay in force.
            theirs = opened.environment.variables.get("PYTHONWARNINGS")
            shown = ",".join(filter(None, ["default::DeprecationWarning", theirs]))
            extra = {"PYTHONWARNINGS": shown, **own.guards}

            def run(command: str, observers: Sequence[Observer]) -> Ended:
                observing = observer_variables(observers, opened.root)
                return opened.run(command, extra | observing, self.timeout)

            with self.workspaces.watching(own):
                yield run

    def _with_src(self, plan: Plan) -> Plan:
        if self.setup or not (self.root / "src").is_dir():
            return plan
        own = {"PYTHONPATH": str(self.root / "src"), **plan.stack.variables}
        return replace(plan, stack=replace(plan.stack, variables=own))

    def _run_tests(
        self,
        plan: Plan,
        tools: Toolbox,
        only: Collection[str] | None,
        observers: Sequence[Observer],
        tried: ProjectResults,
    ) -> None:
        named = [each.lower() for each in self.tests if "::" in each]
        whole = {each.lower() for each in self.tests}
        others = {case.id.lower() for case in self.catalogue.cases}
        chosen = None if only is None else {each.lower() for each in only}

        def is_wanted(test: str) -> bool:
            if test in others:
                return False
            file = test.partition("::")[0]
            own = [name for name in named if name.startswith(f"{file}::") and file not in whole]
            is_named = any(_is_within(test, name) for name in own)
            return (is_named or not own) and (chosen is None or test in chosen)

        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
            log = Path(name, "warnings")
            log.touch()
            theirs = os.environ.get("PYTEST_ADDOPTS", "")
            watching = {
                "PYTEST_ADDOPTS": f"{theirs} -p torchmatrix_probe.scripts.warning_log",
                "TORCHMATRIX_WARNINGS": str(log),
                # The private copy changes a path in a variable to lead to itself.
                **observer_variables(observers, self.root),
            }
            stack = replace(plan.stack, variables={**plan.stack.variables, **watching})
            job = Job(self.catalogue, self.project, [], Selection(is_wanted), self.timeout)
            [column] = run_stacks([replace(plan, stack=stack)], job, tools)
            tried.warnings += log.read_text(errors="replace")
        tried.cells |= {cell.id: cell for cell in column.result.cases}
        rows = [row for row, cell in tried.cells.items() if row != SET_UP or cell.verdict != "pass"]
        for name in (name for name in named if only is None):
            if not any(_is_within(row.lower(), name) or holds(row.lower(), name) for row in rows):
                tried.cells[name] = Cell(name, "error", "there is no such test")
        if problem := column.result.problem:
            tried.cells["tests"] = Cell("tests", "error", problem.message)

    def _run_command(
        self, plan: Plan, tools: Toolbox, observers: Sequence[Observer], tried: ProjectResults
    ) -> None:
        try:
            with self.opened(plan, tools) as run:
                if self.setup:
                    tried.cells[SET_UP] = Cell(SET_UP, "pass", "")
                if not self.command:
                    return
                tools.tell(f"running {redact(self.command, {})}")
                ended = run(self.command, observers)
        except (SetUpFailed, Uninstallable) as error:
            tried.cells[SET_UP] = Cell(SET_UP, "other failure", error.message, error.detail)
        except HostLacks as error:
            tried.cells[SET_UP] = Cell(SET_UP, "not run", error.message)
        except TorchmatrixError as error:
            tried.cells[COMMAND] = Cell(COMMAND, "error", error.message)
        else:
            tried.cells[COMMAND] = self._cell(ended, ended.output)
            tried.warnings += ended.output

    def _cell(self, ended: Ended, output: str) -> Cell:
        if ended.succeeded:
            return Cell(COMMAND, "pass", "")
        if ended.timed_out:
            return Cell(COMMAND, "hang", f"still running after {self.timeout:g} s", output)
        if ended.status is None or ended.out_of_memory:
            return Cell(COMMAND, "error", "it was lost, or the host ran out of memory")
        message = f"it {describe_exit(ended.status)}: {compilers.first_error(output)}"
        return Cell(COMMAND, "other failure", message, output)


def _is_within(test: str, name: str) -> bool:
    return test == name or test.startswith((f"{name}[", f"{name}::"))


def _from(root: Path, given: str, flag: str) -> str:
    """A path from the project's folder, or else from here."""
    path, separator, name = given.partition("::")
    for each in (root / path, Path(path)):
        if each.exists():
            return f"{os.path.relpath(each.resolve(), root)}{separator}{name}"
    raise InputError(f"{flag}: {path} does not exist, in {root} or here")
