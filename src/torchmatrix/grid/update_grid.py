"""Measure the cells that the grid lacks, one torch after another, and store them as they come."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from torchmatrix.errors import InputError, TorchmatrixError, Uninstallable, suggestion
from torchmatrix.grid.column import Outcome, in_columns, measure_column
from torchmatrix.grid.planning import Planner
from torchmatrix.grid.pruning import superseded
from torchmatrix.grid.resolving import NoBuild, for_the_grid, resolve_cell
from torchmatrix.grid.subjects import Subjects, Task
from torchmatrix.install.cache.locking import exclusively
from torchmatrix.install.locks.model import Lock, check_platform
from torchmatrix.install.threads import interruptible_threads
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.releases import builds
from torchmatrix.results.grid import (
    Cell,
    Place,
    Status,
    place_of,
    read_grid,
    remove_cells,
    save_cell,
)
from torchmatrix.run.pool import default_jobs
from torchmatrix.versions import minor, release, satisfies

_RESOLVED_AT_ONCE = 6
# As the loader, torch and triton put it.
_NO_GPU = re.compile(r"libcuda\.so\S* cannot|Found no NVIDIA driver|\b0 active drivers")


class Preview(NamedTuple):
    """A pre-release, and the folder that holds its cells apart from the grid's."""

    package: str
    version: str
    folder: Path


@dataclass(frozen=True)
class Options:
    folder: Path
    checks: Path
    # With none, every subject.
    subjects: Sequence[str] = ()
    # The ranges of torch, and of the subjects, that are measured.
    within: Sequence[tuple[str, str]] = ()
    # This machine's number, from 1, and how many there are. They share out the minors of torch.
    shard: tuple[int, int] = (1, 1)
    jobs: int | None = None
    # How many old cells are measured again.
    recheck: int = 0
    # With one, only its row or column is measured.
    preview: Preview | None = None


@dataclass
class Update:
    added: list[Cell] = field(default_factory=list)
    # Why each cell that was tried has no result.
    left_out: dict[Place, str] = field(default_factory=dict)


def update_grid(options: Options, tools: Toolbox) -> Update:
    """Measure until no cell is missing and every edge is bisected and confirmed."""
    check_platform()
    updater = _Updater(options, for_the_grid(tools))
    try:
        updater.complete()
        if options.recheck:
            updater.recheck()
            updater.complete()  # A cell that changed may have made an edge.
    finally:
        updater.prune()
    return updater.update


class _Updater:
    def __init__(self, options: Options, tools: Toolbox) -> None:
        self._options, self._tools = options, tools
        self._subjects = subjects = Subjects(options.checks)
        self._names = [str(canonicalize_name(name)) for name in options.subjects or subjects.all]
        for name in (name for name in self._names if name not in subjects.all):
            raise InputError(f"the grid has no checks for {name}; {suggestion(name, subjects.all)}")
        self._grid = read_grid(options.folder)
        self._folder = options.preview.folder if options.preview else options.folder
        for cell in read_grid(self._folder).cells if options.preview else ():
            self._grid.add(cell)
        self._known = {cell.place for cell in self._grid.cells}
        self._planner = Planner(subjects, cache(self._releases_of), self._grid)
        self.update = Update()

    def complete(self) -> None:
        edges = not self._options.preview
        while tasks := self._chosen(self._planner.missing(self._names, with_edges=edges)):
            oldest = min((task.torch for task in tasks), key=lambda torch: release("torch", torch))
            self.measure([task for task in tasks if task.torch == oldest])

    def recheck(self) -> None:
        """Measure again the oldest cells of the torch whose turn it is, on one Python."""
        today = date.today()
        old = [
            (cell, task)
            for name in self._names
            for task in self._chosen(self._planner.standing(name))
            if (cell := self._grid.at(task.subject, task.pins)) and cell.date < today.isoformat()
        ]
        if not (torches := sorted({task.torch for _, task in old})):
            return
        # By the calendar, so that a torch which cannot be measured here holds up no other.
        turn = torches[today.toordinal() % len(torches)]
        own = {cell.place: (cell, task) for cell, task in old if task.torch == turn}
        old = sorted(own.values(), key=lambda each: each[0].date)
        python = next((minor(cell.python) for cell, _ in old if cell.python), "")
        old = [each for each in old if minor(each[0].python) in (python, "")]
        sample = old[: self._options.recheck]
        self.measure([replace(task, is_fresh=cell.is_confirmed) for cell, task in sample])
        doubted = [
            replace(task, is_fresh=True)
            for cell, task in sample
            if (now := self._grid.at(task.subject, task.pins))
            if not (now.is_confirmed or now.agrees_with(cell))
        ]
        if doubted:
            self.measure(doubted)

    def prune(self) -> None:
        added = {cell.place for cell in self.update.added} - self._known
        if added and not self._options.preview:
            # Only the subjects that were measured, whose releases need not be asked for again.
            names = {subject for subject, _ in added}
            tasks = (task for name in names for task in self._planner.standing(name))
            wanted = {place_of(task.subject, task.pins) for task in tasks}
            needless = superseded(self._grid, added & wanted, self._subjects) - wanted
            with self._tools.cache.shared("locks") as locks, exclusively(locks / "grid"):
                remove_cells(needless, self._folder)

    def _chosen(self, tasks: Sequence[Task]) -> list[Task]:
        preview = self._options.preview
        number, count = self._options.shard
        minors = list(dict.fromkeys(map(minor, self._planner.releases_of("torch"))))
        own, within = minors[number - 1 :: count], self._options.within
        return [
            task
            for task in tasks
            if minor(task.torch) in own
            and all(satisfies(it, task.pins[name]) for name, it in within if name in task.pins)
            and (not preview or task.pins.get(preview.package) == preview.version)
            and place_of(task.subject, task.pins) not in self.update.left_out
        ]

    def measure(self, tasks: Sequence[Task]) -> None:
        self._tools.tell(f"torch {tasks[0].torch}: {len(tasks)} to measure")
        with interruptible_threads(_RESOLVED_AT_ONCE) as threads:
            locks = list(threads.map(self._resolve, tasks))
        resolved = [(task, lock) for task, lock in zip(tasks, locks, strict=True) if lock]
        for cells in in_columns(resolved):
            try:
                measure_column(
                    cells, self._tools, self._options.jobs or default_jobs(), self._record
                )
            except TorchmatrixError as error:
                for task, _ in cells:
                    self._leave_out(task, error)

    def _releases_of(self, name: str) -> list[str]:
        if name in self._subjects.all and self._subjects.all[name].is_from_conda_forge:
            return [it.version for it in builds.releases_of(name)]
        final = [str(it) for it in self._tools.index.releases(name) if not it.is_prerelease]
        preview = self._options.preview
        return [*final, preview.version] if preview and preview.package == name else final

    def _resolve(self, task: Task) -> Lock | None:
        try:
            return resolve_cell(task, self._tools)
        except Uninstallable as error:
            today = date.today().isoformat()
            self._store(
                Cell(
                    task.subject,
                    task.pins,
                    "not run" if isinstance(error, NoBuild) else "uninstallable",
                    today,
                    reason=error.message,
                    key=task.key,
                )
            )
        except TorchmatrixError as error:
            self._leave_out(task, error)
        return None

    def _record(self, task: Task, lock: Lock, outcome: Outcome) -> None:
        if isinstance(outcome, TorchmatrixError):
            self._leave_out(task, outcome)
        else:
            self._store(_cell_of(task, lock, outcome))

    def _store(self, cell: Cell) -> None:
        # Another thread, or a run of other packages, may be writing the same file.
        with self._tools.cache.shared("locks") as locks, exclusively(locks / "grid"):
            self._grid.add(cell)
            self.update.added.append(cell)
            save_cell(cell, self._folder)

    def _leave_out(self, task: Task, error: TorchmatrixError) -> None:
        self.update.left_out[place_of(task.subject, task.pins)] = f"{task}: {error.message}"
        self._tools.tell(f"not measured: {task}: {error.message}")


def _cell_of(task: Task, lock: Lock, failures: dict[str, str]) -> Cell:
    needs_a_gpu = any(case.gpus for case in task.core)
    status: Status = "not run" if needs_a_gpu else "partly" if failures else "works"
    reason = "it imports, but only a GPU can tell whether it works" if needs_a_gpu else ""
    if any(case.id in failures for case in task.core):
        status, reason = "broken", ""
    if any(map(_NO_GPU.search, failures.values())):
        status, reason, failures = "not run", "it cannot be tried without a GPU's driver", {}
    if lock.conda:
        built = f"{task.subject} {lock.versions[task.subject]} and of torch"
        reason = f"measured with conda-forge's builds of {built}"
    return Cell(
        subject=task.subject,
        pins=task.pins,
        status=status,
        date=date.today().isoformat(),
        python=lock.python,
        extra_pins=task.extra_pins,
        python_pins=task.python_pins,
        beside={name: lock.versions[name] for name in task.beside},
        failures=failures,
        reason=reason,
        is_confirmed=task.is_fresh,
        key=task.key,
    )
