"""What passed in each stored run: a small index beside the runs, rebuilt when missing or stale."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from torchmatrix.errors import InputError
from torchmatrix.results.merging import is_merged
from torchmatrix.results.model import Cell, Run
from torchmatrix.results.store import Stamp, read_run, stamp
from torchmatrix_probe import run_files
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.run_files import write_pieces

PASSED, DID_NOT_PASS, NO_VERDICT = "+", "-", " "
# Stands for the host of a merged run. Runners and nodes change from night to night.
ANY_HOST = "*"

_FOLDER = ".index"
_COULD_NOT_RUN = (verdicts.ERROR, verdicts.UNINSTALLABLE)


class Summary(Struct):
    stamp: Stamp | None
    host_id: str = ""
    case_ids: tuple[str, ...] = ()
    # A name, a fingerprint, and one mark for each of case_ids.
    stacks: list[tuple[str, str, str]] = []
    # The suite of each of case_ids.
    suites: tuple[str, ...] = ()
    run_id: str = ""


def latest_summaries(out: Path, count: int, after: str = "") -> Iterator[Summary]:
    """Summaries of the latest stored runs, oldest first, from after the run with id `after`."""
    folder = out / run_files.HISTORY
    files = sorted(file for file in folder.glob("*.json") if file.stem > after)[-count:]
    with suppress(OSError):
        for unwanted in set((folder / _FOLDER).glob("*.summary")) - set(map(_place, files)):
            unwanted.unlink()
    # A copy under another name would sort as a run of another time.
    return (summary for file in files if (summary := _summary(file)).run_id == file.stem)


def keep_summary(run: Run, file: Path) -> None:
    """Index a run that was just saved in `file`, so that the next run need not read it."""
    _keep(summarise(run, stamp(file)), file)


def _summary(file: Path) -> Summary:
    # Taken first, so that a run which changes while it is read leaves a summary that is stale.
    current = stamp(file)
    with suppress(OSError, ValueError, msgspec.DecodeError):
        kept = msgspec.json.decode(_place(file).read_bytes(), type=Summary)
        if kept.stamp == current and kept.run_id:
            return kept
    try:
        summary = summarise(read_run(file), current)
    except InputError:
        return Summary(current)
    _keep(summary, file)
    return summary


def summarise(run: Run, current: Stamp | None = None) -> Summary:
    """Which cases passed on each stack of a run. `current` is the stamp of the run's file."""
    case_ids = tuple({cell.id: None for stack in run.stacks for cell in stack.cases})
    summary = Summary(current, ANY_HOST if is_merged(run) else run.host.id, case_ids)
    suites = {row.id: row.suite for row in run.cases}
    summary.suites, summary.run_id = tuple(suites.get(each, "") for each in case_ids), run.id
    for stack in run.stacks:
        marks = dict.fromkeys(case_ids, NO_VERDICT)
        marks.update((c.id, _mark(c)) for c in stack.cases if c.verdict not in _COULD_NOT_RUN)
        summary.stacks.append((stack.name, stack.fingerprint, "".join(marks.values())))
    return summary


def _mark(cell: Cell) -> str:
    return PASSED if cell.verdict == verdicts.PASS or cell.lost else DID_NOT_PASS


def _keep(summary: Summary, file: Path) -> None:
    with suppress(OSError, UnicodeError):
        write_pieces(_place(file), [msgspec.json.encode(summary)])


def _place(file: Path) -> Path:
    return file.parent / _FOLDER / f"{file.stem}.summary"
