"""Read and write the files of runs."""

import json
from contextlib import suppress
from pathlib import Path

import msgspec

from torchmatrix.documents import read_json
from torchmatrix.errors import InputError
from torchmatrix.runs import compact
from torchmatrix.runs.layout import lay_out
from torchmatrix.runs.model import Run
from torchmatrix_probe import run_files
from torchmatrix_probe.run_files import write_pieces

Stamp = tuple[int, int, int]


def read_run(path: Path) -> Run:
    file = path / run_files.LATEST if path.is_dir() else path
    if not file.exists():
        raise InputError(f"{file} does not exist; 'torchmatrix run' writes one")
    if file.is_file():
        with suppress(OSError, ValueError, msgspec.DecodeError, RecursionError):
            return _decoded(file.read_bytes())
    # This way takes several times the memory, but knows other encodings and says what is wrong.
    what = "a torchmatrix run"
    run = read_json(file, Run, what, run_files.FORMAT)
    if not file.is_file():  # A pipe can be read only once.
        return run
    return read_json(file, compact.Omissions, what, run_files.FORMAT).fill_in(run)


def _decoded(raw: bytes) -> Run:
    run = msgspec.json.decode(raw, type=Run)
    if compact.KEY.encode() in raw:
        msgspec.json.decode(raw, type=compact.Omissions).fill_in(run)
    return run


def save_run(run: Run, out: Path) -> None:
    """Among the earlier runs, and as the latest."""
    file = run_files.history_file(out, run.id)
    write_pieces(file, lay_out(run))
    with file.open("rb") as saved:
        write_pieces(out / run_files.LATEST, iter(lambda: saved.read(1 << 20), b""))


def stamp(file: Path) -> Stamp | None:
    """Changes when the file does."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def schema() -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(Run), indent=1) + "\n"
