"""Gather the runs of shards and hosts, and write them as one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import InputError, Unfinished
from torchmatrix.report.digest import Digest
from torchmatrix.report.exports import USUAL_NAMES, export_names, write_exports
from torchmatrix.report.html import PAGE, write_digest
from torchmatrix.report.public import public, public_verdicts, secret_free
from torchmatrix.results import lost_coverage, timeline
from torchmatrix.results.merging import merge_runs
from torchmatrix.results.model import Host, Run
from torchmatrix.results.pass_index import ANY_HOST
from torchmatrix.results.plan_file import PlanFile, read_plan
from torchmatrix.results.store import check_replaceable, latest_run, read_run, save_run
from torchmatrix_probe import __version__, run_files

_NO_HOST = Host("", "no host", "", None, "", 0, 0, None, [])


@dataclass(frozen=True)
class MergeOptions:
    runs: Sequence[Path]
    out: Path
    plan: Path | None = None
    # A folder that `publish` writes to.
    history: Path | None = None
    require_gpu: bool = False


def merge(asked: MergeOptions, tell: Callable[[str], None]) -> Run:
    """Read the runs, merge them, mark lost coverage, and write the run and its reports."""
    check_the_folder(asked.out)
    plan = read_plan(asked.plan) if asked.plan else None
    files = [file for path in asked.runs for file in _files(path, asked)]
    runs, left_out = _of_the_plan(files, plan, tell) if plan else _of_any_hosts(files)
    merged = merge_runs(list(map(secret_free, runs)), asked.require_gpu)
    # Each may be a missing shard's. With none missing, it is a host's that nothing would tell of.
    if left_out and not merged.missing:
        raise Unfinished(f"a merge without this could hide a failure: {left_out[0]}")
    for reason in left_out:
        tell(f"Left out: {reason}")
    shown = public_verdicts(merged)
    check_replaceable(asked.out, export_names(Digest([shown])))
    try:
        _mark_lost(merged, shown, asked)
        save_run(merged, asked.out)
        lost_coverage.let_expire(merged, asked.out)
    except OSError as error:
        raise InputError(f"cannot write reports in {asked.out}: {error.strerror}") from None
    digest = with_its_history(merged, asked.out, asked.history)
    write_exports(digest, asked.out)
    write_digest(digest, asked.out)
    if deleted := lost_coverage.prune(asked.out):
        tell(deleted)
    return merged


def check_the_folder(out: Path) -> None:
    """Refuse, before any run is needed, a folder where a merge would replace a user's file."""
    check_replaceable(out, [run_files.LATEST, PAGE, *USUAL_NAMES])


def with_its_history(run: Run, folder: Path, published: Path | None) -> Digest:
    """Pair a run with its changes since the last publication, or else the folder's last run."""
    shown = public(run)
    if published:
        return Digest([shown], timeline.extended(published, latest_run(published), shown, public))
    return Digest([shown], timeline.history_of(shown, folder, public))


def _files(path: Path, asked: MergeOptions) -> list[Path]:
    """A run's file, a folder that holds one, or a folder of such folders."""
    if path.is_dir() and not (path / run_files.LATEST).exists():
        if path.resolve() == asked.out.resolve():  # The next merge would read only this one.
            raise InputError(f"{path} holds the runs to merge; give another folder to --out")
        # A run that died before its first write has left only the folder for its history.
        marks = (run_files.LATEST, run_files.HISTORY)
        folders = {found.parent for mark in marks for found in path.glob(f"*/{mark}")}
        last_nights = {folder.resolve() for folder in (asked.out, asked.history) if folder}
        return sorted(f for f in folders if f.resolve() not in last_nights) or [path]
    return [path]


def _of_any_hosts(files: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The runs, and why others were left out."""
    empty = [file for file in files if file.is_dir() and not (file / run_files.LATEST).exists()]
    runs = [read_run(file) for file in [file for file in files if file not in empty] or files]
    return runs, [f"{folder} holds no run" for folder in empty]


def _of_the_plan(
    files: Sequence[Path], plan: PlanFile, tell: Callable[[str], None]
) -> tuple[list[Run], list[str]]:
    """The plan says what is missing, so a file that is absent, broken or stale stops nothing."""
    nothing = Run(1, plan.id, plan.planned, __version__, _NO_HOST, [], [], [], plan.dropped)
    nothing.shardings = [plan.sharding]
    runs, left_out = [nothing], []
    for file in files:
        try:
            run = read_run(file)
        except InputError as error:
            left_out.append(error.message)
            continue
        if [sharding.id for sharding in run.shardings] == [plan.id]:
            runs.append(run)
        elif run.shardings and all(sharding.planned for sharding in run.shardings):
            tell(f"Left out: {file} is a run of another plan")
        else:
            left_out.append(f"{file} is of no plan, so only a merge without --plan takes it")
    return runs, left_out


def _mark_lost(merged: Run, shown: Run, asked: MergeOptions) -> None:
    if asked.history and not asked.history.is_dir():
        raise Unfinished(f"{asked.history} does not exist, so lost coverage cannot be told")
    earlier = lost_coverage.stored_runs(asked.out, ANY_HOST, before=merged.id)
    if asked.history and (published := latest_run(asked.history)):
        earlier += lost_coverage.publications(asked.history, published)
    past = lost_coverage.History(earlier)
    rows = {row.id: row for row in merged.cases}
    for stack, published_as in zip(merged.stacks, shown.stacks, strict=True):
        for row in past.mark_lost(stack, published_as):
            rows.setdefault(row.id, row)
        stack.cases.sort(key=lambda cell: cell.id)
    merged.cases = [rows[row_id] for row_id in sorted(rows)]
