"""history.json: what changed at each publication into one folder, kept small."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from torchmatrix.errors import InputError
from torchmatrix.files import read_json
from torchmatrix.results.differences import Difference, Move, compare
from torchmatrix.results.model import Run
from torchmatrix.results.store import read_run
from torchmatrix_probe import run_files
from torchmatrix_probe.redaction import Redactor
from torchmatrix_probe.run_files import write_pieces

FILE = "history.json"

_MOST_ENTRIES, _RECENT = 400, 14
# How many changes and moves an entry lists: the newest, a recent one, and the rest.
_NEWEST_LISTS, _RECENT_LISTS, _OLD_LISTS = 5_000, 200, 10
_LONGEST_MESSAGE = 200
_RUNS_TRIED = 5

# What is done to an earlier run before it is compared.
Prepare = Callable[[Run], Run]


class Entry(Difference):
    """A difference whose lists may be cut. Its counts are never."""

    moves_left_out: int = 0


class _Timeline(Struct):
    format: Literal[1]
    # The newest first.
    entries: list[Entry]


def extended(folder: Path, earlier: Run | None, run: Run, prepare: Prepare) -> list[Entry]:
    """The folder's history, once `run` has replaced `earlier`, which is its publication."""
    entries = _read(folder)
    if not earlier:
        if not entries or (last := entries[0].after).id == run.id:
            return entries
        # With no entry of its own, an earlier run's changes would be shown as this one's.
        earlier = replace(run, id=last.id, started=last.started, stacks=[])
    difference = compare(prepare(earlier), run)
    if earlier.id == run.id:
        news = (difference.changes, difference.moves, difference.added_stacks)
        return (
            with_newest(difference, entries) if any(news) or difference.removed_stacks else entries
        )
    # A publication that was cut short has left this entry already.
    is_there = bool(entries) and _sides(entries[0]) == _sides(difference)
    return with_newest(difference, entries[is_there:])


def with_newest(difference: Difference, entries: list[Entry]) -> list[Entry]:
    """The history with a new first entry, and the older entries shortened."""
    sizes = [_NEWEST_LISTS, *[_RECENT_LISTS] * _RECENT, *[_OLD_LISTS] * _MOST_ENTRIES]
    return list(map(_shortened, [_entry(difference), *entries][:_MOST_ENTRIES], sizes))


def write(entries: list[Entry], folder: Path) -> None:
    """Write the entries to the folder's history.json."""
    lines = b",\n".join(map(msgspec.json.encode, entries))
    write_pieces(folder / FILE, [b'{"format":1,"entries":[\n', lines, b"\n]}\n"])


def history_of(run: Run, folder: Path, prepare: Prepare) -> list[Entry]:
    """A run's history: its folder's publications, or else the change since the last run."""
    entries = _read(folder)
    is_published = entries and entries[0].after.id == run.id
    return entries if is_published else since_last_run(run, folder, prepare)


def since_last_run(run: Run, folder: Path, prepare: Prepare = lambda run: run) -> list[Entry]:
    """A history of one entry: the run against the latest earlier one that shares a cell."""
    names, case_ids = {s.name for s in run.stacks}, {c.id for s in run.stacks for c in s.cases}
    for earlier in map(prepare, _runs_before(run, folder)):
        # Someone's own runs choose stacks and cases freely, and what they leave out is not lost.
        stacks = [
            replace(stack, cases=[cell for cell in stack.cases if cell.id in case_ids])
            for stack in earlier.stacks
            if stack.name in names
        ]
        difference = compare(replace(earlier, stacks=stacks), run)
        if difference.compared or difference.counts.get("no longer measured"):
            return [_shortened(_entry(difference), _NEWEST_LISTS)]
    return []


def _runs_before(run: Run, folder: Path) -> Iterator[Run]:
    files = [file for file in (folder / run_files.HISTORY).glob("*.json") if file.stem < run.id]
    for file in sorted(files, reverse=True)[:_RUNS_TRIED]:
        try:
            yield read_run(file)
        except InputError:
            continue


def _read(folder: Path) -> list[Entry]:
    file = folder / FILE
    entries = read_json(file, _Timeline, "a history of runs", 1).entries if file.exists() else []
    # The first release may have left a secret in a message.
    changes = [change for entry in entries for change in entry.changes]
    redactor = Redactor(within="\n".join(f"{c.case}\n{c.message}" for c in changes))
    for change in changes:
        change.case, change.message = redactor.text(change.case), redactor.text(change.message)
    return entries


def _sides(difference: Difference) -> tuple[str, str]:
    return difference.before.id, difference.after.id


def _entry(difference: Difference) -> Entry:
    return Entry(**msgspec.structs.asdict(difference))


def _shortened(entry: Entry, size: int) -> Entry:
    changes = [replace(c, message=c.message[:_LONGEST_MESSAGE]) for c in entry.changes[:size]]
    moves = entry.moves
    if size == _OLD_LISTS:  # Long after, a move matters only where a verdict changed with it.
        moves = _within(moves, {change.stack for change in changes})
    left_out = entry.moves_left_out + len(entry.moves) - len(moves[:size])
    return replace(entry, changes=changes, moves=moves[:size], moves_left_out=left_out)


def _within(moves: list[Move], stacks: set[str]) -> list[Move]:
    narrowed = [replace(move, stacks=[s for s in move.stacks if s in stacks]) for move in moves]
    return [move for move in narrowed if move.stacks]
