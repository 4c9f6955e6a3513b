"""The knowledge as one zip of data files, and the checks that come before one is believed."""

import io
import json
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

import msgspec
import zstandard

from torchmatrix.catalogue.bundled import FORMAT, INDEX_PATH, STAMP_PATH, VARIABLE, Folder
from torchmatrix.errors import InputError, TorchmatrixError, Unfinished
from torchmatrix.evidence.lacking_imports import lacking_imports_file
from torchmatrix.files import read_json
from torchmatrix.nightly.knowledge_changes import State
from torchmatrix.releases.builds.store import Store
from torchmatrix.results.boundaries import read_boundaries
from torchmatrix.results.gpu_runs import read_gpu_runs
from torchmatrix.results.store import read_run
from torchmatrix_probe.run_files import LATEST, write_whole
from torchmatrix_probe.runner.processes import supervise

NAME = "knowledge.zip"
# Of the archive, and of its files together.
LARGEST = 45_000_000
_MOST_FILES = 5_000
_TIME = "%Y-%m-%dT%H:%M:%SZ"
_WORD = r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}"
_BUILDS = rf"builds/(releases/{_WORD}\.jsonl|torch-builds\.jsonl|symbols/{_WORD}\.bin)"
# The parts that are kept or replaced whole, and the files that each may hold. None is ever run.
PARTS = {
    INDEX_PATH: rf"names/{_WORD}\.zip|strips/{_WORD}\.json(\.z)?|{_BUILDS}",
    "reports/grid": rf"torch-{_WORD}\.json",
    "reports/published": r"(run|boundaries|history|gpu)\.json",
    "reports/releases": rf"{_WORD}\.json",
    "reports/previews": rf"{_WORD}-\d[0-9a-z.]{{0,30}}/"
    rf"(format-\d/{_WORD}/{_WORD}\.zip|{_BUILDS}|grid/torch-{_WORD}\.json|map/run\.json)",
}


class _Stamp(msgspec.Struct):
    format: int
    updated: str


def stamp(knowledge: Folder) -> None:
    """Note that the knowledge was brought up to date now."""
    now = _Stamp(FORMAT, datetime.now(timezone.utc).strftime(_TIME))
    write_whole(knowledge.root / STAMP_PATH, json.dumps(msgspec.to_builtins(now)).encode() + b"\n")


def is_knowledge(path: str) -> bool:
    """Whether a path from a checkout's root is that of a file of the knowledge."""
    patterns = (rf"{part}/({files})" for part, files in PARTS.items())
    return path == STAMP_PATH or any(re.fullmatch(it, path, re.ASCII) for it in patterns)


def files_of(knowledge: Folder) -> Iterator[str]:
    """The paths of its files, from its root."""
    found = (file for part in PARTS for file in sorted((knowledge.root / part).rglob("*")))
    paths = (file.relative_to(knowledge.root).as_posix() for file in found if file.is_file())
    yield from filter(is_knowledge, paths)
    if (knowledge.root / STAMP_PATH).exists():
        yield STAMP_PATH


def pack(knowledge: Folder, file: Path) -> None:
    """Write the archive."""
    whole = io.BytesIO()
    with zipfile.ZipFile(whole, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in files_of(knowledge):
            archive.write(knowledge.root / path, path)
    write_whole(file, whole.getvalue())


def draw_the_page(knowledge: Folder) -> None:
    """Draw the map's page again, in a new process, since this one has cached the old knowledge."""
    if (knowledge.map / LATEST).exists():
        folder = str(knowledge.map)
        command = [sys.executable, "-m", "torchmatrix", "report", folder, "--out", folder]
        ended = supervise(command, {**os.environ, VARIABLE: str(knowledge.root)})
        (knowledge.map / "junit.xml").unlink(missing_ok=True)
        if ended.status:
            raise Unfinished("the page could not be drawn", ended.output)


def read_file(file: Path) -> bytes:
    """An archive's bytes, unless they are too many."""
    if not file.is_file():
        raise InputError(f"{file} is not a file")
    if file.stat().st_size > LARGEST:
        raise InputError(f"{file} was refused: it is over {LARGEST // 10**6} MB")
    return file.read_bytes()


def unpack(content: bytes, empty: Path, source: str) -> Folder:
    """Unpack an archive into an empty folder, and read every part. Raises InputError."""
    knowledge = Folder(empty)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if members[_MOST_FILES:] or sum(member.file_size for member in members) > LARGEST:
                raise InputError(f"it holds over {LARGEST // 10**6} MB or {_MOST_FILES:,} files")
            if STAMP_PATH not in archive.namelist():
                raise InputError(f"it has no {STAMP_PATH}")
            # The format goes first, since a newer one may have other files.
            for member in sorted(members, key=lambda it: it.filename != STAMP_PATH):
                if not is_knowledge(member.filename):
                    raise InputError(f"{member.filename[:200]!a} is no file of the knowledge")
                with archive.open(member) as file:
                    write_whole(empty / member.filename, file.read(member.file_size))
                if member.filename == STAMP_PATH:
                    _check_stamp(empty / STAMP_PATH)
        _read_every_part(knowledge)
    except TorchmatrixError as error:
        why = error.message.replace(f"{empty}/", "")
        raise InputError(f"{source} was refused: {why}") from None
    except _DAMAGE as error:
        raise InputError(f"{source} was refused: it is damaged, or no zip: {error}") from None
    return knowledge


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, zstandard.ZstdError, msgspec.MsgspecError, EOFError),
    *(ValueError, LookupError, RuntimeError, FileNotFoundError),
)


def _check_stamp(file: Path) -> None:
    read = read_json(file, _Stamp, "the date of the knowledge", FORMAT)
    if read.format != FORMAT:
        raise InputError(f"its format, {read.format}, is older than this torchmatrix reads")
    updated = datetime.strptime(read.updated, _TIME).replace(tzinfo=timezone.utc)
    # No later knowledge could ever replace it.
    if updated > datetime.now(timezone.utc) + timedelta(days=1):
        raise InputError(f"its date, {read.updated[:10]}, is in the future")


def _read_every_part(knowledge: Folder) -> None:
    state = State.of(knowledge)
    names = knowledge.index / "names"
    if not (state.grid.cells and (names / "torch.zip").exists()):
        raise InputError("it lacks the grid or the index")
    read_run(knowledge.map)
    read_gpu_runs(knowledge.map)
    read_boundaries(knowledge.map / "boundaries.json")
    Store(knowledge.index / "builds").builds_with([])
    if (file := lacking_imports_file(names)).exists():
        msgspec.json.decode(file.read_bytes())
