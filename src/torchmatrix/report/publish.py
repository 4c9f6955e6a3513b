"""Write what others will see of a run: the page, the exports, and a small copy with its history."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from torchmatrix.errors import Unfinished
from torchmatrix.evidence.gpu_results import GpuResult, read_gpu_results
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.report.digest import Digest
from torchmatrix.report.exports import export_names, write_exports
from torchmatrix.report.html import PAGE, write_digest
from torchmatrix.report.public import public, public_verdicts, secret_free
from torchmatrix.results import gpu_runs, timeline
from torchmatrix.results.compact import compact
from torchmatrix.results.layout import lay_out
from torchmatrix.results.lost_coverage import carry_passes
from torchmatrix.results.model import Cell, Run
from torchmatrix.results.origins import latest_start
from torchmatrix.results.outcome import only_errors
from torchmatrix.results.store import check_replaceable, latest_run
from torchmatrix.results.timeline import Entry
from torchmatrix_probe import run_files
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.run_files import write_pieces

_TRACEBACK_KEPT, _OUTPUT_KEPT = 1_200, 800
_CUT = "[cut when published]\n"


def report(runs: Sequence[Run], source: Path, out: Path, *, with_junit: bool = True) -> Path:
    """Write the page and the exports. History comes from `source`, where a single run was read."""
    shown = list(map(public, runs))
    folder = source if source.is_dir() else source.parent
    folder = folder.parent if folder.name == run_files.HISTORY else folder
    history = [] if runs[1:] else timeline.history_of(shown[0], folder, public_verdicts)
    digest = Digest(shown, history, _gpu_results_in(folder))
    check_replaceable(out, [PAGE, *export_names(digest, with_junit=with_junit)])
    write_exports(digest, out, with_junit=with_junit)
    return write_digest(digest, out)


def publish(run: Run, out: Path) -> Path:
    """Write the abridged run, its history, page and exports. A stack with an error is unknown."""
    if error := only_errors(run):
        raise Unfinished(f"this run has errors and no verdict, so it cannot be published: {error}")
    abridged = _abridged(run)
    names = export_names(Digest([abridged]), with_junit=False)
    check_replaceable(out, [run_files.LATEST, timeline.FILE, PAGE, *names])
    earlier, on_gpus = latest_run(out), _gpu_results_in(out)
    history = timeline.extended(out, earlier, abridged, public_verdicts)
    _check_the_order(run, earlier, history, out)
    if earlier:
        carry_passes(secret_free(earlier), abridged, out)
    timeline.write(history, out)
    write_pieces(out / run_files.LATEST, lay_out(abridged, compact))
    digest = Digest([abridged], history, on_gpus)
    # JUnit is for the job that made the run, and would be a third of what is committed.
    write_exports(digest, out, with_junit=False)
    return write_digest(digest, out)


def _gpu_results_in(folder: Path) -> list[GpuResult]:
    has_any = (folder / gpu_runs.FILE).exists()  # Most folders need not wait for the catalogue.
    return read_gpu_results(folder, bundled_knowledge().cases) if has_any else []


def _check_the_order(run: Run, earlier: Run | None, history: list[Entry], out: Path) -> None:
    # Where only history.json was kept, it has the date of the last publication.
    dates = [entry.before.started for entry in history[:1] if entry.before.id != run.id]
    last = latest_start(earlier) if earlier else max(dates, default="")
    is_same_second = earlier and last == latest_start(run) and not (run.parts or earlier.parts)
    if latest_start(run) < last or (is_same_second and earlier and run.id < earlier.id):
        raise Unfinished(
            f"{out} holds a run of {last}, and this one is older ({latest_start(run)}); "
            "to publish it all the same, give another folder to --out"
        )


def _abridged(run: Run) -> Run:
    """The run as published. It is cleaned first, since a cut could make a secret unrecognisable."""
    kept: set[tuple[str, str, str]] = set()

    def once(cell: Cell) -> Cell:
        key = (cell.id, cell.verdict, cell.message)
        if key in kept:
            return replace(cell, detail="")
        if cell.detail and cell.message:
            kept.add(key)
        return cell

    def cut(cell: Cell) -> Cell:
        detail, others = cell.detail and _shortened(cell), tuple(map(cut, cell.others))
        # Timings would change every line of the file at each publication.
        return replace(cell, detail=detail, seconds=0.0, others=others)

    # What the matrix accepts is only for merging, and its patterns may hold paths.
    run = replace(run, stacks=[replace(stack, accept={}) for stack in run.stacks])
    return _with_cells(public(_with_cells(run, once)), cut)


def _with_cells(run: Run, change: Callable[[Cell], Cell]) -> Run:
    return replace(run, stacks=[replace(s, cases=list(map(change, s.cases))) for s in run.stacks])


def _shortened(cell: Cell) -> str:
    if cell.verdict in (verdicts.HANG, verdicts.CRASH):  # A dump has its innermost frame first.
        return cell.detail
    traceback, separator, output = cell.detail.partition(verdicts.OUTPUT)
    return _end(traceback, _TRACEBACK_KEPT) + separator + _end(output, _OUTPUT_KEPT)


def _end(text: str, length: int) -> str:
    if len(text) <= length + len(_CUT):
        return text
    end = text[-length:]
    return _CUT + (end.partition("\n")[2] or end)
