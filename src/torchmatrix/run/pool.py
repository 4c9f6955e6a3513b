"""Run stacks side by side: one thread installs the next while the others measure."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from torchmatrix.errors import TorchmatrixError, Unfinished
from torchmatrix.install.cache.budget import NoRoom
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.planning import Plan
from torchmatrix.install.preparation import installation_of
from torchmatrix.install.threads import interruptible_threads
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.results.model import Cell
from torchmatrix.run import result_cache
from torchmatrix.run.column import Column, Job, problem_of
from torchmatrix.run.measuring import Measurer, NotCached
from torchmatrix.run.result_cache import Results
from torchmatrix_probe.runner.scheduler import Scheduler

Made = TypeVar("Made")

_MOST_JOBS = 8
_BYTES_FOR_A_JOB = 3 * 2**30


def default_jobs() -> int:
    """How many cases this host can run at once, by its cores and memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # A container's own limit.
        limit = Path("/sys/fs/cgroup", name)
        if os.access(limit, os.R_OK) and (text := limit.read_text().strip()).isdigit():
            memory = min(memory, int(text))
    return max(1, min(cores or 1, memory // _BYTES_FOR_A_JOB, _MOST_JOBS))


def run_stacks(
    plans: Sequence[Plan],
    job: Job,
    tools: Toolbox,
    finished: Callable[[Column], None] = lambda column: None,
    show: Callable[[Column, Cell], None] | None = None,
) -> list[Column]:
    """Measure every plan, and return their columns.

    `finished` is called as each stack ends, from any thread.
    """
    with tools.cache.shared("results") as folder, interruptible_threads(job.jobs) as threads:
        result_cache.forget_the_unused(folder)
        pool = _Pool(job, tools, folder, threads, finished, show)
        columns = [pool.start(plan) for plan in plans]
        pool.wait_until_running(0)
    return columns


class _Pool:
    def __init__(
        self,
        job: Job,
        tools: Toolbox,
        results: Path,
        threads: ThreadPoolExecutor,
        finished: Callable[[Column], None],
        show: Callable[[Column, Cell], None] | None,
    ) -> None:
        self._job, self._tools, self._results = job, tools, results
        self._threads, self._finished, self._show = threads, finished, show
        self._scheduler = Scheduler(job.jobs)
        self._running: set[Future[None]] = set()

    def start(self, plan: Plan) -> Column:
        column = Column(plan, self._job, self._show)
        with ExitStack() as held, self._failing(column):
            measurer = self._when_there_is_room(lambda: self._measurer(plan, column, held))
            try:
                from_cache = Column(plan, self._job)
                from_cache.result.lock = column.result.lock
                replace(measurer, column=from_cache).fill_from_cache()
                column = from_cache
            except NotCached:
                # A set-up installs more as it runs, so under a budget nothing goes ahead of it.
                sets_up = self._job.project and self._job.project.setup and self._tools.disk_budget
                self.wait_until_running(0 if sets_up else self._job.jobs)
                if installation := measurer.installation:
                    self._when_there_is_room(lambda: held.enter_context(installation.shared()))
                self._running.add(self._threads.submit(self._measure, measurer, held.pop_all()))
                return column
        self._finished(column)
        return column

    def wait_until_running(self, most: int) -> None:
        while len(self._running) > most:
            done, self._running = wait(self._running, return_when=FIRST_COMPLETED)
            for future in done:
                future.result()

    def _measurer(self, plan: Plan, column: Column, held: ExitStack) -> Measurer:
        job, stack = self._job, plan.stack
        installation = held.enter_context(installation_of(plan, self._tools))
        if installation:
            column.result.lock, prefix = installation.lock, installation.entry.path
            python, how = prefix / "bin/python", (job.timeout, job.fork)
            results = Results(None)
            if job.catalogue.is_bundled:  # What a user's case depends on cannot be known.
                results = Results.of(self._results, prefix, stack, how, job.fresh)
        else:  # Never cached: a patched torch reports a stock version.
            assert stack.interpreter
            python, results = stack.interpreter, Results(None)
        environment = Environment(stack, python)
        return Measurer(
            column,
            environment,
            installation,
            results,
            self._tools,
            self._scheduler,
            shelf=self._results,
        )

    def _when_there_is_room(self, work: Callable[[], Made]) -> Made:
        while True:
            try:
                return work()
            except NoRoom:  # The stacks that are running hold the room.
                if not self._running:
                    raise
                self.wait_until_running(len(self._running) - 1)

    def _measure(self, measurer: Measurer, held: ExitStack) -> None:
        with self._failing(measurer.column), held:
            measurer.measure()
        self._finished(measurer.column)

    @contextmanager
    def _failing(self, column: Column) -> Iterator[None]:
        try:
            yield
        except (TorchmatrixError, OSError) as error:
            ours = error if isinstance(error, TorchmatrixError) else Unfinished(str(error))
            column.give_up(problem_of(ours, self._tools.cache.root))
