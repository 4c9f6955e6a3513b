"""Which cells the grid lacks: the last patch of each minor, and what its edges call for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise, product

from torchmatrix.grid.subjects import Subjects, Task
from torchmatrix.releases import builds
from torchmatrix.results.grid import Cell, Grid
from torchmatrix.versions import last_of_each_minor, minor, release, within

_RAN = ("works", "partly", "broken")
_MINORS_OF_TRANSFORMERS = 12


class Planner:
    """`releases_of` gives a package's releases, oldest first."""

    def __init__(
        self, subjects: Subjects, releases_of: Callable[[str], list[str]], grid: Grid
    ) -> None:
        self.subjects, self.releases_of, self.grid = subjects, releases_of, grid
        # Each round asks for thousands of tasks, and nearly all are those of the round before.
        self._task = cache(self._new_task)

    def missing(self, names: Sequence[str], *, with_edges: bool = True) -> list[Task]:
        """What can be measured now of these subjects. Each result may call for more."""
        tasks: dict[str, Task] = {}
        for name in names:
            for task in (*self.standing(name), *(self._edges(name) if with_edges else ())):
                if task.is_fresh or not self._cell(task):
                    tasks[f"{name} {task}"] = task
        return list(tasks.values())

    def standing(self, name: str) -> list[Task]:
        """The cells of a subject that the grid always wants, whether or not it has them."""
        return [*self._last_patches(name), *self._transformers(name)]

    def _last_patches(self, name: str) -> Iterator[Task]:
        for torch in last_of_each_minor(self._torches(name)):
            versions = last_of_each_minor(self._versions(name))
            if self.subjects.all[name].is_tied:
                versions += builds.fitting(name, {"torch": torch})[-1:]
            for version in versions:
                task = self._task(name, torch, version)
                yield self._with_working_transformers(task) if task.uses_transformers else task

    def _with_working_transformers(self, task: Task) -> Task:
        """The task with the newest transformers that suits its torch, or else what it awaits."""
        relied_on = set(self.subjects.all[task.subject].relies_on)
        versions = last_of_each_minor(self._versions("transformers"))
        for version in reversed(versions):
            awaited = self._task("transformers", task.torch, version)
            if not (cell := self._cell(awaited)):
                return awaited
            if cell.status in ("works", "partly") and not relied_on & cell.failures.keys():
                pin = [f"transformers=={version}"] if version != versions[-1] else []
                return self.subjects.task(task.subject, task.pins, [*pin, *cell.extra_pins])
        return task

    def _transformers(self, name: str) -> Iterator[Task]:
        """The newest release against the last minors of transformers, on the newest torch."""
        for torch, version in product(self._torches(name)[-1:], self._versions(name)[-1:]):
            if self._task(name, torch, version).uses_transformers:
                minors = last_of_each_minor(self._versions("transformers"))
                for each in minors[-_MINORS_OF_TRANSFORMERS:]:
                    pins = {"torch": torch, name: version, "transformers": each}
                    yield self.subjects.task(name, pins)

    def _edges(self, name: str) -> Iterator[Task]:
        if not self.subjects.all[name].since:
            return
        # A patch that an edge once called for is kept true, although the edge may be gone.
        yield from (self._task(name, it.pins["torch"], it.pins[name]) for it in self.grid.of(name))
        torches, versions = self._torches(name), self._versions(name)
        for torch in last_of_each_minor(torches):
            yield from self._edges_along(
                versions, lambda it, torch=torch: self._task(name, torch, it)
            )
        for version in last_of_each_minor(versions):
            yield from self._edges_along(torches, lambda it, own=version: self._task(name, it, own))

    def _edges_along(self, line: Sequence[str], task_at: Callable[..., Task]) -> Iterator[Task]:
        """Between a broken cell and a working one: a patch to try, or else both to confirm."""
        last = set(last_of_each_minor(line))
        tasks = [task_at(version) for version in line]
        cells = [self._cell(task) for task in tasks]
        known = [at for at, cell in enumerate(cells) if cell or line[at] in last]
        for before, after in pairwise(known):
            one, other = cells[before], cells[after]
            if not (one and other and is_an_edge(one, other)):
                continue
            if after - before == 1:
                unconfirmed = [
                    at for at, it in ((before, one), (after, other)) if not it.is_confirmed
                ]
                yield from (replace(tasks[at], is_fresh=True) for at in unconfirmed)
            # Most changes come with a minor's first release, so that is tried first.
            elif minor(line[before]) != minor(line[after]):
                yield tasks[before + 1]
            else:
                yield tasks[(before + after) // 2]

    def _new_task(self, name: str, torch: str, version: str) -> Task:
        return self.subjects.task(name, {"torch": torch, name: version})

    def _cell(self, task: Task) -> Cell | None:
        cell = self.grid.at(task.subject, task.pins)
        return cell if cell and cell.key == task.key else None

    def _torches(self, name: str) -> list[str]:
        return within(self.subjects.all[name].torch, self.releases_of("torch"))

    def _versions(self, name: str) -> list[str]:
        since, every = self.subjects.all[name].since, self.releases_of(name)
        return (
            [it for it in every if release(name, it) >= release(name, since)]
            if since
            else every[-1:]
        )


def is_an_edge(one: Cell, other: Cell) -> bool:
    """Whether both were run, and just one of them is broken."""
    statuses = [one.status, other.status]
    return set(statuses) <= set(_RAN) and statuses.count("broken") == 1
