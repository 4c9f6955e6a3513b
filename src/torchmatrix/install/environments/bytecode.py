"""Bytecode is compiled once for each wheel and Python, and linked into later environments.

Only what the cases import is ever compiled, which is a small part of torch and transformers.
Python checks each file against its source, so a stale one costs time and nothing else.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from torchmatrix.files import digest
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.locks.model import Lock

# What pytest 9.1 compiles (torch has a test_operators.py) keeps its first environment's path.
_PYTHONS_OWN = re.compile(r"\.cpython-\d+(\.opt-\d)?\.pyc\Z")


def lend(lock: Lock, prefix: Path, cache: Cache) -> None:
    """Link the stored bytecode of the lock's wheels into a new environment."""
    with _store(lock, cache) as store:
        for info, kept in _wheels(lock, prefix, store):
            names = list(filter(_PYTHONS_OWN.search, os.listdir(kept) if kept.is_dir() else ()))
            site = info.parent
            for folder in {name.rpartition("%")[0] for name in names}:
                with suppress(OSError):
                    os.mkdir(f"{site}/{folder.replace('%', '/')}")
            for name in names:
                with suppress(OSError):
                    os.link(f"{kept}/{name}", f"{site}/{name.replace('%', '/')}")


def harvest(lock: Lock, prefix: Path, cache: Cache) -> None:
    """Store the bytecode that was compiled in this environment."""
    with _store(lock, cache) as store:
        for info, kept in _wheels(lock, prefix, store):
            kept.mkdir(exist_ok=True)
            for file in _compiled(info):
                target = kept / file.replace("/", "%")
                with suppress(OSError):
                    target.unlink(missing_ok=True)
                    os.link(info.parent / file, target)


@contextmanager
def _store(lock: Lock, cache: Cache) -> Iterator[Path]:
    entry = cache.entry("bytecode", f"py{lock.python}")
    with entry.held(), suppress(OSError):
        yield entry.fill()


def _wheels(lock: Lock, prefix: Path, store: Path) -> Iterator[tuple[Path, Path]]:
    """Each wheel's dist-info, and the folder for its bytecode."""
    hashed = {p.name: p for p in lock.packages if p.sha256 and not p.from_sdist}
    for info in prefix.glob("lib/python3*/site-packages/*.dist-info"):
        if package := hashed.get(canonicalize_name(info.name.partition("-")[0])):
            yield info, store / f"{package.name}-{package.version}-{digest(package.sha256)[:8]}"


def _compiled(info: Path) -> Iterator[str]:
    """Those that were compiled here: the others have a second link, in the store."""
    lines = (info / "RECORD").read_text("utf-8").split("\n")
    sources = {line.partition(",")[0] for line in lines if ".py," in line}
    for folder in {source[: source.rfind("/") + 1] for source in sources if ".." not in source}:
        with suppress(OSError), os.scandir(f"{info.parent}/{folder}__pycache__") as files:
            for file in files:
                source = f"{folder}{file.name.partition('.')[0]}.py"
                is_shareable = source in sources and _PYTHONS_OWN.search(file.name)
                if is_shareable and "%" not in source and file.stat().st_nlink == 1:
                    yield f"{folder}__pycache__/{file.name}"
