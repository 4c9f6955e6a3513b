"""Add the file that a GPU host wrote to a published map."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from torchmatrix.catalogue import bundled
from torchmatrix.errors import InputError
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.files import read_json
from torchmatrix.report.public import public
from torchmatrix.report.publish import report
from torchmatrix.results.gpu_runs import GpuRun, read_gpu_runs, without_edited_cases, write_gpu_runs
from torchmatrix.results.gpus import count_gpu_cells
from torchmatrix.results.outcome import first_few
from torchmatrix.results.store import read_run
from torchmatrix_probe import run_files
from torchmatrix_probe.scripts.gpu_file import checksum

_WHAT = "a file of GPU results"


class _Written(msgspec.Struct):
    checksum: str
    gpu_run: dict[str, Any]


def merge_gpu(
    file: Path, folder: Path, tell: Callable[[str], None], *, allows_a_stand_in: bool = False
) -> GpuRun | None:
    """Store the file's run in `folder` and redraw the page. None if it was there already."""
    whole, published, earlier = _read(file), read_run(folder), read_gpu_runs(folder)
    if whole.stacks[0].stand_in:
        maps = [each.resolve() for each in (bundled.SHIPPED.map, bundled.PUBLISHED_RUN.parent)]
        if folder.resolve() in maps or not allows_a_stand_in:
            raise InputError(
                f"{file}: the CPU stood in for the GPU, so this cannot join the map; to see it on "
                "a page, give --stand-in, and a copy of the map to --map"
            )
    run = without_edited_cases(whole, bundled_knowledge().cases)
    if edited := first_few(row.id for row in whole.cases if row.id not in run.code):
        tell(f"Dropped, since their code has changed or is not in the catalogue: {edited}.")
    if not count_gpu_cells(run):
        raise InputError(f"{file}: it has no verdict for any of today's GPU cases; run them again")
    run = replace(run, stacks=public(run).stacks)
    # The file grows while its run lasts, so one id may come twice.
    twin = next((each for each in earlier if each.id == run.id), None)
    is_new = not twin or (twin != run and count_gpu_cells(run) >= count_gpu_cells(twin))
    if is_new:
        write_gpu_runs([*(each for each in earlier if each is not twin), run], folder)
    report([published], folder, folder, with_junit=False)
    return run if is_new else None


def _read(file: Path) -> GpuRun:
    written = read_json(file, _Written, _WHAT, run_files.FORMAT)
    if written.checksum != checksum(written.gpu_run):
        raise InputError(f"{file}: it was damaged or edited after it was written; copy it again")
    try:
        run = msgspec.convert(written.gpu_run, GpuRun)
    except msgspec.ValidationError as error:
        raise InputError(f"{file}: not {_WHAT}: {error}") from None
    if len(run.stacks) != 1 or not (run.stacks[0].stand_in or (run.host.gpus and run.host.driver)):
        raise InputError(f"{file}: not {_WHAT}: it does not name one stack, its GPU and its driver")
    return run
