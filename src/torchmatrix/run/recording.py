"""Keep a run and its page up to date on disk as stacks finish."""

import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from torchmatrix.errors import InputError
from torchmatrix.report.html import PAGE, write_page
from torchmatrix.report.public import secret_free
from torchmatrix.results import lost_coverage
from torchmatrix.results.model import (
    Dropped,
    Host,
    KnownFailure,
    ProjectFacts,
    Row,
    Run,
    Shard,
    Sharding,
    StackResult,
)
from torchmatrix.results.pass_index import keep_summary
from torchmatrix.results.store import Stamp, check_replaceable, read_run, save_run, stamp
from torchmatrix.run.column import Column
from torchmatrix_probe import __version__, run_files
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.runner.host import describe_host

# A run of up to this many cells is written after every stack.
_SMALL = 1_000
# A larger one waits this many times as long as its last write took, which keeps the total linear.
_PAUSE = 10


class Recording:
    """Several recordings with one id, as the sessions of one nox command have, make one run.

    Any thread may `add`. Call `close` at the end, however the run ends.
    """

    def __init__(self, out: Path, run_id: str | None) -> None:
        check_replaceable(out, [run_files.LATEST, PAGE])
        try:
            (out / run_files.HISTORY).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write reports in {out}: {error.strerror}") from None
        host = msgspec.convert(describe_host(), Host)
        self._out = out
        self._history = lost_coverage.History(lost_coverage.stored_runs(out, host.id))
        run_id = run_id or run_files.new_run_id()
        self._own = _Parts(Run(1, run_id, run_files.timestamp(), __version__, host, [], [], []))
        self._lock = threading.Lock()
        self._has_unwritten = False
        # What the file holds, and how to tell that no other recording has changed it since.
        self._written: Run | None = None
        self._stamp: Stamp | None = None
        # Stacks that the file shows as errors, and that have not finished since.
        self._awaited: set[str] = set()
        self._next_write = 0.0
        # Why the last write left run.json or the page alone. The work goes on regardless.
        self._refusal: InputError | None = None

    @property
    def run(self) -> Run:
        """What was added here, without what other recordings added."""
        with self._lock:
            return self._own.as_run()

    def mark_as_shard(self, name: str, sharding: Sharding) -> None:
        """Record that this run is one shard of a larger one."""
        shard = Shard(sharding.id, name)
        self._own = _Parts(msgspec.structs.replace(self.run, shard=shard, shardings=[sharding]))

    def mark_as_of(self, project: ProjectFacts | None) -> None:
        """Record which project this run is about."""
        self._own = _Parts(secret_free(msgspec.structs.replace(self.run, project=project)))

    def add(self, columns: Sequence[Column], dropped: Sequence[Dropped] = ()) -> None:
        """Add or replace these stacks, and write the run and its page when that is due."""
        cases = {case.id: case for column in columns for case in column.cases.values()}.values()
        records = {case.failure.id: case.failure for case in cases if case.failure}.values()
        rows = msgspec.convert([case.to_json() for case in cases], list[Row])
        suites = {name: suite for column in columns for name, suite in column.suites.items()}
        own = {name for c in columns for name, it in c.cases.items() if c.job.is_the_projects(it)}
        for row in rows:
            row.suite, row.own = suites.get(row.id, ""), row.id in own
        failures = msgspec.convert(list(records), list[KnownFailure], from_attributes=True)
        names = {column.result.name for column in columns}
        stacks = [column.result for column in columns]
        news = secret_free(self._own.with_only(stacks, rows, failures, list(dropped)))
        gone = [row for stack in news.stacks for row in self._history.mark_lost(stack)]
        with self._lock:
            self._own.add([], [row for row in gone if not self._own.has_row(row.id)], [], [])
            self._own.add(news.stacks, news.cases, news.failures, news.dropped)
            self._has_unwritten = True
            # A write may wait only while the file already says that these stacks have not ended.
            may_wait = names < self._awaited and not dropped
            self._awaited -= names
            if not may_wait or time.monotonic() >= self._next_write:
                self._write()

    def close(self) -> None:
        """Write whatever has not been written yet."""
        with self._lock:
            if self._has_unwritten:
                self._write()
        if self._refusal:
            raise self._refusal

    def _write(self) -> None:
        own = self._own.as_run()
        file = run_files.history_file(self._out, own.id)
        self._awaited = set()  # If this write fails, the next may not wait.
        with lost_coverage.locked(self._out):
            started = time.monotonic()
            if stamp(file) not in (None, self._stamp):
                self._written = None  # Freed before its successor is read.
                self._written = read_run(file)
            parts = _Parts(self._written or own)
            parts.add(own.stacks, own.cases, own.failures, own.dropped)
            whole = parts.as_run()
            try:
                save_run(whole, self._out)
                write_page([whole], self._out)
                self._refusal = None
            except InputError as error:
                self._refusal = error
            self._written, self._stamp = whole, stamp(file)
            keep_summary(whole, file)
            lost_coverage.let_expire(whole, self._out)
        self._has_unwritten = False
        self._awaited = {stack.name for stack in own.stacks if _is_an_error(stack)}
        if sum(len(stack.cases) for stack in whole.stacks) > _SMALL:
            now = time.monotonic()
            self._next_write = now + _PAUSE * (now - started)


def _is_an_error(stack: StackResult) -> bool:
    return stack.problem is not None and stack.problem.verdict == verdicts.ERROR


class _Parts:
    """A run by name, so that adding to it costs only what is added. The newer part wins."""

    def __init__(self, run: Run) -> None:
        self._empty = msgspec.structs.replace(run, failures=[], cases=[], stacks=[], dropped=[])
        self._stacks: dict[str, StackResult] = {}
        self._rows: dict[str, Row] = {}
        self._failures: dict[str, KnownFailure] = {}
        self._dropped: dict[str, Dropped] = {}
        self.add(run.stacks, run.cases, run.failures, run.dropped)

    def add(
        self,
        stacks: Iterable[StackResult],
        rows: Iterable[Row],
        failures: Iterable[KnownFailure],
        dropped: Iterable[Dropped],
    ) -> None:
        self._stacks.update((stack.name, stack) for stack in stacks)
        self._rows.update((row.id, row) for row in rows)
        self._failures.update((failure.id, failure) for failure in failures)
        self._dropped.update((each.name, each) for each in dropped)

    def has_row(self, row_id: str) -> bool:
        return row_id in self._rows

    def as_run(self) -> Run:
        measured = {cell.id for stack in self._stacks.values() for cell in stack.cases}
        rows = [row for row in self._rows.values() if row.id in measured]
        failures, dropped = list(self._failures.values()), list(self._dropped.values())
        return self.with_only(list(self._stacks.values()), rows, failures, dropped)

    def with_only(
        self,
        stacks: list[StackResult],
        rows: list[Row],
        failures: list[KnownFailure],
        dropped: list[Dropped],
    ) -> Run:
        return msgspec.structs.replace(
            self._empty, failures=failures, cases=rows, stacks=stacks, dropped=dropped
        )
