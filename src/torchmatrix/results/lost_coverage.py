"""Lost coverage: cases that passed in an earlier run, and that this one did not run."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from torchmatrix.files import read_json
from torchmatrix.install.cache.locking import exclusively
from torchmatrix.results.model import PROJECT_SUITE, SET_UP, Cell, Row, Run, StackResult
from torchmatrix.results.outcome import accepted_reason
from torchmatrix.results.pass_index import (
    ANY_HOST,
    NO_VERDICT,
    PASSED,
    Summary,
    latest_summaries,
    summarise,
)
from torchmatrix_probe import run_files
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.records.case_id import CaseId

# Of those that are still stored: the driver's, plain pytest's, and those of the first release.
_RUNS_LOOKED_BACK = 4 * run_files.RUNS_KEPT
# A container may have a new name for each run.
_MOST_HOSTS = 200
_PASSES = ".torchmatrix-passes"
_WRITER = "driver"
_GONE = (
    "pytest no longer collects it. If that is on purpose, "
    "list its id under 'accept:' in matrix.yaml for one run"
)

# A stack's name and fingerprint.
_Key = tuple[str, str]


class _Passes(Struct):
    """What had passed in runs that are gone, up to the one with the id `through`."""

    format: Literal[1] = 1
    through: str = ""
    hosts: list[Summary] = []


class History:
    """Each cell's last verdict, for a stack that still asks for the same."""

    def __init__(self, summaries: Iterable[Summary]) -> None:
        numbers: dict[tuple[tuple[str, ...], tuple[str, ...]], int] = {}
        # For each stack, oldest first: the number of a run's list of cases, and their marks.
        self._seen: dict[_Key, dict[tuple[int, str], None]] = {}
        for summary in summaries:
            number = numbers.setdefault((summary.case_ids, summary.suites), len(numbers))
            for name, fingerprint, marks in summary.stacks:
                seen = self._seen.setdefault((name, fingerprint), {})
                # Most runs repeat an earlier one, and only the last of those matters.
                seen.pop((number, marks), None)
                seen[number, marks] = None
        self._cases = list(numbers)

    def mark_lost(self, stack: StackResult, published_as: StackResult | None = None) -> list[Row]:
        """Mark what was not run, and add a cell for each test that has gone. Returns their rows.

        `published_as` is the same stack with the ids that a publication would give it.
        """
        needed = stack.suites or any(cell.verdict == verdicts.NOT_RUN for cell in stack.cases)
        passed = self._passed((stack.name, stack.fingerprint)) if needed else {}
        ids, alias = sorted(passed), published_as or stack
        for cell, twin in zip(stack.cases, alias.cases, strict=True):
            if cell.verdict == verdicts.NOT_RUN:
                cell.lost |= _stands_for_any(cell.id, ids) or _stands_for_any(twin.id, ids)
        rows = _gone(passed, stack, alias)
        for row in rows:
            cell = Cell(row.id, "not run", _GONE)
            cell.accepted = accepted_reason(cell, stack.accept)
            cell.lost = not cell.accepted
            stack.cases.append(cell)
        return rows

    def passes(self) -> dict[_Key, dict[str, str]]:
        """For each stack, the cases that passed when they were last measured, and their suites."""
        return {key: self._passed(key) for key in self._seen}

    def _passed(self, key: _Key) -> dict[str, str]:
        last = {
            case_id: (mark, suite)
            for number, marks in self._seen.get(key, ())
            for case_id, suite, mark in zip(*self._cases[number], marks, strict=False)
            if mark != NO_VERDICT
        }
        return {case_id: suite for case_id, (mark, suite) in last.items() if mark == PASSED}


def stored_runs(out: Path, host_id: str, before: str = "") -> list[Summary]:
    """One host's runs, deleted ones included, oldest first, up to the run with id `before`."""
    if not (out / run_files.HISTORY).is_dir():
        return []
    with locked(out):
        passes = _read_passes(out / run_files.HISTORY)
        every = [*passes.hosts, *latest_summaries(out, _RUNS_LOOKED_BACK, passes.through)]
    return [s for s in every if s.host_id == host_id and (not before or s.run_id < before)]


def publications(folder: Path, latest: Run) -> list[Summary]:
    """What a published folder has passed: in earlier publications, and then in `latest`."""
    return [*_read_passes(folder).hosts, summarise(latest)]


def carry_passes(earlier: Run, run: Run, folder: Path) -> None:
    """Save the passes of `earlier` that `run` did not measure, before it replaces that."""
    passes = History(publications(folder, earlier)).passes()
    now = summarise(run)
    for name, fingerprint, marks in now.stacks:
        for case_id, mark in zip(now.case_ids, marks, strict=True):
            if mark != NO_VERDICT:
                passes.get((name, fingerprint), {}).pop(case_id, None)
    # The stack of a missing shard has no fingerprint.
    asked = {(stack.name, stack.fingerprint) for stack in run.stacks}
    kept = {key: each for key, each in passes.items() if {key, (key[0], "")} & asked}
    if any(kept.values()):
        _write_passes(_Passes(hosts=[_as_summary(kept, ANY_HOST, "")]), folder)
    else:
        (folder / _PASSES).unlink(missing_ok=True)


def let_expire(run: Run, out: Path) -> None:
    """Count a stored run towards the limit that `prune` keeps."""
    run_files.let_expire(out, run.id, _WRITER)


def prune(out: Path) -> str:
    """Delete the runs over the limit, but not what they passed. Returns what to tell the user."""
    with locked(out):
        if not (expired := run_files.expired(out, _WRITER)):
            return ""
        folder = out / run_files.HISTORY
        passes = _read_passes(folder)
        through = max(expired[-1], passes.through)
        newer = latest_summaries(out, _RUNS_LOOKED_BACK, passes.through)
        by_host: dict[str, list[Summary]] = {}
        for summary in (*passes.hosts, *(each for each in newer if each.run_id <= through)):
            by_host[summary.host_id] = [*by_host.pop(summary.host_id, []), summary]
        hosts = [_as_summary(History(own).passes(), host, through) for host, own in by_host.items()]
        _write_passes(_Passes(1, through, hosts[-_MOST_HOSTS:]), folder)
        return run_files.delete_runs(out, expired, _WRITER)


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keep other commands out of the folder's stored runs."""
    with exclusively(out / run_files.HISTORY / ".lock"):
        yield


def _read_passes(folder: Path) -> _Passes:
    file = folder / _PASSES
    return read_json(file, _Passes, "a list of passes", 1) if file.exists() else _Passes()


def _write_passes(passes: _Passes, folder: Path) -> None:
    run_files.write_whole(folder / _PASSES, msgspec.json.encode(passes))


def _as_summary(passes: Mapping[_Key, Mapping[str, str]], host_id: str, run_id: str) -> Summary:
    cases = sorted({case for passed in passes.values() for case in passed.items()})
    stacks = [
        (
            *key,
            "".join(PASSED if passed.get(name) == suite else NO_VERDICT for name, suite in cases),
        )
        for key, passed in passes.items()
        if passed
    ]
    ids, suites = tuple(case[0] for case in cases), tuple(case[1] for case in cases)
    return Summary(None, host_id, ids, stacks, suites, run_id)


def _gone(passed: Mapping[str, str], *forms: StackResult) -> list[Row]:
    """The tests that had passed, in a suite that was run whole, and that no cell speaks for."""
    cells = [cell for stack in forms for cell in stack.cases]
    if forms[0].problem or any(c.id == SET_UP and c.verdict != verdicts.PASS for c in cells):
        return []
    suites = {suite for stack in forms for suite in stack.suites}
    # Without the writer, since that depends on which stacks were selected.
    present = {CaseId.parse(cell.id).case for cell in cells}
    # A file that was skipped or could not be imported has one row, which tells of its tests.
    stand_ins = [cell.id for cell in cells if cell.verdict != verdicts.PASS]
    return [
        Row(case_id, suite=suite, own=suite.startswith(PROJECT_SUITE))
        for case_id, suite in sorted(passed.items())
        if suite in suites
        and CaseId.parse(case_id).case not in present
        and not any(_stands_for_any(row, [case_id]) for row in stand_ins)
    ]


def _stands_for_any(row: str, sorted_ids: list[str]) -> bool:
    def first_from(text: str) -> list[str]:
        position = bisect_left(sorted_ids, text)
        return sorted_ids[position : position + 1]

    # A file or folder that skips itself is one row, in place of the cases that it held.
    inside: tuple[str, ...] = ("",) if row == "." else (f"{row}::", f"{row}/")
    if CaseId.parse(row).is_pytest_node:  # In a record's id, brackets name another case.
        inside += (f"{row}[",)
    if row.endswith("[NOTSET]"):  # pytest's id for an empty list of parameters.
        inside = (row.removesuffix("NOTSET]"),)
    held = (case_id.startswith(prefix) for prefix in inside for case_id in first_from(prefix))
    return first_from(row) == [row] or any(held)
