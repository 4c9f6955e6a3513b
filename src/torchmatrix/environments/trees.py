"""Copy a source tree, so that no stack sees what another one built in it."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

_LINKED_FROM_BYTES = 50_000_000
_PRODUCT = re.compile(
    r"__pycache__|\.(git|nox|tox|eggs|\w+_cache)|.*\.egg-info|.*\.(cpython-[\w-]+|abi3)\.so|.*\.pyc"
)
_PRODUCT_IF_IGNORED = re.compile(r"build|dist|.*\.(o|so)")
_PRODUCTS_AT_THE_TOP = ("build", "dist")


def copy_tree(source: Path, target: Path) -> None:
    """What git ignores, and large files, are data: they are linked."""
    target.mkdir(parents=True, exist_ok=True)
    for path, is_data in _files(source):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        inside = path.is_symlink() and path.resolve().is_relative_to(source)
        if inside:
            copy.symlink_to(target / path.resolve().relative_to(source))
        elif is_data:
            copy.symlink_to(path)
        else:
            shutil.copy(path, copy)
    if (source / ".git").exists():  # Versions are often read from it.
        own = ["--quiet", "--shared", "--bare"]
        _git(source, "clone", *own, ".", str(target / ".git"))
        if (target / ".git").exists():
            _git(target, "config", "core.bare", "false")
            _git(target, "reset", "--quiet")


def digest_of_tree(source: Path) -> str:
    hasher = hashlib.sha256()
    for path, is_data in _files(source):
        hasher.update(os.fsencode(path.relative_to(source)) + b"\0")
        if not is_data:
            hasher.update(hashlib.sha256(path.read_bytes()).digest())
        else:
            hasher.update(repr(list(_stamps(path, set()))).encode())
    return hasher.hexdigest()[:16]


def _stamps(path: Path, seen: set[Path]) -> Iterator[tuple[str, int, int]]:
    """Linked files are too many or too large to read, but a build may read them."""
    if path.is_file():
        yield path.name, path.stat().st_size, path.stat().st_mtime_ns
    elif path.is_dir() and path.resolve() not in seen:
        seen.add(path.resolve())
        for child in sorted(path.iterdir()):
            if not _PRODUCT.fullmatch(child.name):
                yield from _stamps(child, seen)


def _files(source: Path) -> Iterator[tuple[Path, bool]]:
    ignored = _listed_by_git(source, "--others", "--ignored", "--exclude-standard", "--directory")
    tracked = {
        p for file in _listed_by_git(source, *_PRODUCTS_AT_THE_TOP) for p in (file, *file.parents)
    }

    def walk(folder: Path) -> Iterator[tuple[Path, bool]]:
        for path in sorted(folder.iterdir()):
            was_built = path in ignored and _PRODUCT_IF_IGNORED.fullmatch(path.name)
            if was_built or (_is_a_product(path, source) and path not in tracked):
                continue
            if path.is_symlink() or (path.is_dir() and path in ignored):
                yield path, True
            elif path.is_dir():
                yield from walk(path)
            elif path.is_file():
                yield path, path.stat().st_size > _LINKED_FROM_BYTES

    return walk(source)


def _is_a_product(path: Path, source: Path) -> bool:
    if _PRODUCT.fullmatch(path.name) or (
        path.parent == source and path.name in _PRODUCTS_AT_THE_TOP
    ):
        return True
    if path.name == "matrix.lock" or not path.is_dir():
        return path.name == "matrix.lock"
    # An environment, a folder of reports, or a cache that was put inside the tree.
    signs = ("pyvenv.cfg", "conda-meta", "CMakeCache.txt", "shared/uv.torchmatrix")
    is_reports = (path / "run.json").exists() and (path / "runs").is_dir()
    is_from_setuptools = path.name == "build" and any(path.glob("temp.*"))
    return is_reports or is_from_setuptools or any((path / sign).exists() for sign in signs)


def _listed_by_git(source: Path, *options: str) -> set[Path]:
    names = _git(source, "ls-files", "-z", *options).split(b"\0")
    return {source / os.fsdecode(name) for name in names if name}


def _git(folder: Path, *arguments: str) -> bytes:
    """Nothing, where there is no git or no repository."""
    try:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True).stdout
    except OSError:
        return b""
