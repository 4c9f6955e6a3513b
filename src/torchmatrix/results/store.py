"""Read and write the files of runs."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from torchmatrix.errors import InputError
from torchmatrix.files import read_json
from torchmatrix.results import compact
from torchmatrix.results.layout import lay_out
from torchmatrix.results.model import Run
from torchmatrix_probe import run_files

Stamp = tuple[int, int, int]


def read_run(path: Path) -> Run:
    """Read a stored or published run, given the file or its folder."""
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


def latest_run(folder: Path) -> Run | None:
    """The folder's run.json, if it has one."""
    return read_run(folder) if (folder / run_files.LATEST).exists() else None


def _decoded(raw: bytes) -> Run:
    run = msgspec.json.decode(raw, type=Run)
    if compact.KEY.encode() in raw:
        msgspec.json.decode(raw, type=compact.Omissions).fill_in(run)
    return run


def save_run(run: Run, out: Path) -> None:
    """Store a run in `out`, both as run.json and under runs/."""
    with _refusing():
        run_files.save(out, run.id, lay_out(run))


def check_replaceable(out: Path, names: Iterable[str]) -> None:
    """Refuse if any of these files in `out` is the user's own."""
    with _refusing():
        run_files.check_replaceable(out, names)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except run_files.NotOurs as error:
        raise InputError(str(error)) from None


def stamp(file: Path) -> Stamp | None:
    """A value that changes when the file does, or None if the file is absent."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def schema() -> str:
    """The JSON Schema of a run, as in docs/run.schema.json."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(Run), indent=1) + "\n"
