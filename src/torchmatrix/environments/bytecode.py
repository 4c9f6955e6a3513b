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

from torchmatrix.cache.entries import Cache
from torchmatrix.documents import digest
from torchmatrix.locks.model import Lock

# What pytest 9.1 compiles (torch has a test_operators.py) keeps its first environment's path.
_PYTHONS_OWN = re.compile(r"\.cpython-\d+(\.opt-\d)?\.pyc\Z")


def lend(lock: Lock, prefix: Path, cache: Cache) -> None:
    with _store(lock, cache) as store:
        for info, kept in _wheels(lock, prefix, store):
            for name in filter(_PYTHONS_OWN.search, os.listdir(kept) if kept.is_dir() else ()):
                target = os.path.join(info.parent, name.replace("%", "/"))
                with suppress(FileExistsError):
                    os.mkdir(os.path.dirname(target))
                _link(os.path.join(kept, name), target)


def harvest(lock: Lock, prefix: Path, cache: Cache) -> None:
    with _store(lock, cache) as store:
        for info, kept in _wheels(lock, prefix, store):
            kept.mkdir(exist_ok=True)
            for file in _compiled(info):
                source = os.path.join(info.parent, file)
                target = os.path.join(kept, file.replace("/", "%"))
                with suppress(OSError):
                    if os.stat(source).st_nlink == 1:  # It was compiled here.
                        Path(target).unlink(missing_ok=True)
                        _link(source, target)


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
    sources = set(re.findall(r"^([^,\n]+\.py),", (info / "RECORD").read_text("utf-8"), re.M))
    for folder in {os.path.dirname(source) for source in sources if ".." not in source}:
        inside = os.path.join(folder, "__pycache__")
        with suppress(OSError):
            for name in os.listdir(os.path.join(info.parent, inside)):
                source = os.path.join(folder, name.partition(".")[0] + ".py")
                if source in sources and _PYTHONS_OWN.search(name) and "%" not in source:
                    yield os.path.join(inside, name)


def _link(source: str, target: str) -> None:
    with suppress(OSError):
        os.link(source, target)
