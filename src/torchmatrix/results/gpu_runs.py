"""Runs of the GPU cases alone, which are kept beside a published run and never inside it.

As columns of that run they would count as stacks on which the catalogue ran, on any card.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from torchmatrix.files import read_json, to_json
from torchmatrix.results.model import Run
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.run_files import write_whole
from torchmatrix_probe.scripts.gpu_file import code_digest

FILE = "gpu.json"


class GpuRun(Run, kw_only=True):
    """One stack on one model of GPU. `code` has, by case, the digest of the code that was run."""

    code: dict[str, str]


class _Stored(Struct):
    format: Literal[1]
    runs: list[GpuRun]


def read_gpu_runs(folder: Path) -> list[GpuRun]:
    """The GPU runs of a published folder, which may have none."""
    file = folder / FILE
    return read_json(file, _Stored, "a list of GPU runs", 1).runs if file.exists() else []


def write_gpu_runs(runs: Iterable[GpuRun], folder: Path) -> None:
    """Replace the GPU runs of a published folder."""
    write_whole(folder / FILE, to_json(_Stored(1, sorted(runs, key=lambda run: run.id))))


def without_edited_cases(run: GpuRun, cases: Sequence[Case]) -> GpuRun:
    """The run with only those cases that are among `cases`, and still have the same code."""
    same = {it.id for it in cases if it.gpus and run.code.get(it.id) == code_digest(it)}
    return replace(
        run,
        cases=[row for row in run.cases if row.id in same],
        stacks=[replace(it, cases=[c for c in it.cases if c.id in same]) for it in run.stacks],
        code={name: code for name, code in run.code.items() if name in same},
    )
