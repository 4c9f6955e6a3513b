"""The bundled catalogue's attempts, kept under a key that holds all that could change them."""

import os
import platform
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

import torchmatrix_probe
from torchmatrix.catalogue.digests import Digests
from torchmatrix.files import digest
from torchmatrix.matrix.model import Stack
from torchmatrix_probe import run_files
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.verdicts import Observation
from torchmatrix_probe.runner import variables
from torchmatrix_probe.runner.contents import Contents
from torchmatrix_probe.runner.host import describe_host
from torchmatrix_probe.runner.measurement import Memory

Kept = TypeVar("Kept")

_KEPT_SECONDS = 30 * 24 * 3600
# These differ from one terminal or CI job to the next, and mean nothing to a bundled case.
_INCIDENTAL = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|CI|GITLAB|BUILDKITE|CIRCLE|SLURM|SLURMD|SSH|TMUX|TERM|XDG_SESSION)(_|\Z)"
    r"|(_|PWD|OLDPWD|SHLVL|HOSTNAME|COLUMNS|LINES|WINDOWID|INVOCATION_ID|JOURNAL_STREAM"
    r"|SYSTEMD_EXEC_PID|NO_COLOR|NOX_CURRENT_SESSION)\Z"
)


class Results:
    """One environment's file of JSON lines. The last line with a key counts."""

    def __init__(self, file: Path | None, fresh: bool = False) -> None:
        self._file = file
        self._kept: dict[str, msgspec.Raw] = {}
        with suppress(FileNotFoundError):
            if file:
                os.utime(file)
                self._read(file)
        if fresh:
            self._kept.clear()

    def _read(self, file: Path) -> None:
        lines = file.read_bytes().splitlines()
        for line in lines:
            with suppress(msgspec.DecodeError):  # A run was killed as it wrote this.
                self._kept.update(msgspec.json.decode(line, type=dict[str, msgspec.Raw]))
        if len(lines) > 4 * len(self._kept) + 100:
            current = (msgspec.json.encode({key: raw}) for key, raw in self._kept.items())
            run_files.write_whole(file, b"\n".join(current))

    @classmethod
    def of(
        cls, folder: Path, environment: Path, stack: Stack, how: object, fresh: bool
    ) -> "Results":
        """The cached results for one environment, run in this way on this host."""
        if "PYTHONPATH" in stack.variables:  # It brings in code that no lock describes.
            return cls(None)
        callers = {k: v for k, v in variables.neutral().items() if not _INCIDENTAL.match(k)}
        libraries = _outside_libraries({**callers, **stack.variables})
        own = (str(environment), stack.stand_in, dict(stack.variables), libraries)
        return cls(folder / f"{digest(own, how, callers, _probe(), _host())}.jsonl", fresh)

    @property
    def is_kept(self) -> bool:
        return self._file is not None

    def get(self, key: str, kind: type[Kept]) -> Kept | None:
        """The value kept under `key`, if there is one of this type."""
        with suppress(KeyError, msgspec.DecodeError):
            return msgspec.json.decode(self._kept[key], type=kind)
        return None

    def forget(self) -> None:
        """Delete all that was kept for this environment."""
        if self._file:
            self._file.unlink(missing_ok=True)

    def put(self, key: str, value: object) -> None:
        """Keep a value for later runs."""
        if self._file:
            line = msgspec.json.encode({key: value})
            with self._file.open("ab", buffering=0) as file:
                file.write(b"\n" + line)


class CaseMemory(Memory):
    def __init__(self, results: Results, code: Digests, contents: Contents, shelf: Path) -> None:
        self._results, self._code, self._shelf = results, code, shelf
        self._now = run_files.timestamp()
        self._torch = digest(contents.torch, contents.python)

    def recall(self, case: Case) -> list[Observation]:
        attempts = self._results.get(self._key(case), list[Observation]) or []
        try:
            for name in filter(None, (attempt.wrote for attempt in attempts)):
                os.utime(self._shelf / name)
        except FileNotFoundError:
            return []
        return attempts

    def remember(self, case: Case, attempts: Sequence[Observation]) -> None:
        dated = [replace(attempt, measured=attempt.measured or self._now) for attempt in attempts]
        self._results.put(self._key(case), dated if self._code.is_unedited(case) else [])

    def _key(self, case: Case) -> str:
        given = case.given.file.name if case.given and case.given.file else ""
        return digest(self._code.of_case(case), given, self._torch)


def is_lasting(contents: Contents) -> bool:
    """Whether what torch said of itself may be cached.

    A torch that did not import, or that misses a GPU, may do better the next time.
    """
    if not contents.torch:
        return "torch" not in contents.packages
    has_a_driver = os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/dxg")
    sees_none = contents.torch["cuda"] and not contents.torch["gpus"]
    warning = contents.torch["warning"]
    return not (sees_none and has_a_driver) and (not warning or "no NVIDIA driver" in warning)


def forget_the_unused(folder: Path) -> None:
    """Delete the results that no run has used for 30 days."""
    for file in folder.iterdir():
        with suppress(FileNotFoundError):
            if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                file.unlink()


def _outside_libraries(given: Mapping[str, str]) -> list[tuple[str, int, int]]:
    """The size and date of each library that the loader is told to prefer."""
    files = re.split(r"[: ]", given.get("LD_PRELOAD", ""))
    for folder in filter(None, given.get("LD_LIBRARY_PATH", "").split(":")):
        files += map(str, sorted(Path(folder).glob("*.so*")))
    found = {file: os.stat(file) for file in files if os.path.exists(file)}
    return [(file, status.st_size, status.st_mtime_ns) for file, status in found.items()]


@cache
def _probe() -> str:
    """Without the parts that only doctor and check use, which no case runs."""
    folder = Path(torchmatrix_probe.__file__).parent
    files = sorted([*folder.rglob("*.py"), *folder.rglob("*.ini")])
    unused = (folder / "scripts", folder / "compare")
    return digest([file.read_bytes() for file in files if file.parent not in unused])


@cache
def _host() -> str:
    """Without its name, so that a pool of like machines shares one cache."""
    compilers = filter(None, map(shutil.which, ("c++", "nvcc")))
    stamps = [(os.path.realpath(path), os.stat(path).st_size) for path in compilers]
    return digest({**describe_host(), "id": platform.release()}, stamps)
