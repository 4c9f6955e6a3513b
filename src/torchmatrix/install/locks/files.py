"""matrix.lock, which a team commits, and the cache's copies that an offline run starts from."""

from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from torchmatrix.errors import InputError
from torchmatrix.files import read_json, to_json
from torchmatrix.install.cache.entries import Cache
from torchmatrix.install.locks.model import Lock, VersionText
from torchmatrix_probe.run_files import write_whole

Remembered = TypeVar("Remembered")


class LockedStack(Struct):
    name: str
    # Of what the stack asks for. A lock is used only for a stack that still asks for the same.
    fingerprint: str
    lock: Lock


class LockFile(Struct):
    format: Literal[1]
    stacks: list[LockedStack] = []
    # The releases that axes such as `each minor` were expanded from.
    releases: dict[str, list[VersionText]] = {}

    def by_fingerprint(self) -> dict[str, Lock]:
        """Each lock, by the fingerprint of the stack that it was made for."""
        return {stack.fingerprint: stack.lock for stack in self.stacks}


def lock_path(matrix: Path) -> Path:
    """Where a matrix's lock file is: beside it."""
    return matrix.with_suffix(".lock")


def read_lock_file(path: Path) -> LockFile:
    """Read matrix.lock. A file that does not exist locks nothing."""
    try:
        return read_json(path, LockFile, "a lock file", 1) if path.exists() else LockFile(1)
    except InputError as error:
        raise InputError(f"{error}. To start again, delete it and run 'torchmatrix lock'") from None


def remember(cache: Cache, key: str, value: object) -> None:
    """Keep a value in the cache, where it is never evicted."""
    with cache.shared("locks") as folder:
        write_whole(folder / f"{key}.json", to_json(value))


def recall(cache: Cache, key: str, kind: type[Remembered]) -> Remembered | None:
    """The value that `remember` kept, if there is one."""
    with cache.shared("locks") as folder:
        try:
            return msgspec.json.decode((folder / f"{key}.json").read_bytes(), type=kind)
        except (FileNotFoundError, msgspec.DecodeError):
            return None


def moves(old: Lock, new: Lock) -> list[str]:
    """Each version that differs between two locks, as `name old -> new`."""
    before, after = _facts(old), _facts(new)
    return [
        f"{name} {before.get(name, '(absent)')} -> {after.get(name, '(absent)')}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]


def _facts(lock: Lock) -> dict[str, str]:
    facts = lock.versions | {"python": lock.python, "cuda": lock.cuda or "(none)"}
    for package in lock.built:
        facts[package.name] += f" ({(package.commit or package.digest or '')[:10]})"
    return facts
