"""Which files of a user's folder are the project's, and which are left out of a copy of it."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from torchmatrix.errors import Unfinished
from torchmatrix.files import sha256_of
from torchmatrix.git import run_git

_LARGEST_READ = 50_000_000
_TOOL_OUTPUT = re.compile(r"__pycache__|\.(git|nox|tox|(pytest|mypy|ruff)_cache)")
# An environment, a cache of ours or a folder of reports that was put inside the tree.
_SIGNS_OF_A_TOOL = ("conda-meta", "shared/locks.torchmatrix", "runs/.lock")
_PARTS_OF_A_VENV = ("pyvenv.cfg", "lib", "lib64", "bin", "include")
_ALSO_IN_A_VENV = ("share", "etc", "man", ".gitignore", ".lock", "CACHEDIR.TAG")
_BUILT = re.compile(r"\.eggs|.*\.egg-info|.*\.(cpython-[\w-]+|abi3)\.so|.*\.pyc|matrix\.lock")
_BUILT_IF_IGNORED = re.compile(r"build|dist|.*\.(o|so)")
_BUILT_AT_THE_TOP = ("build", "dist")


def is_a_tools_own(item: os.DirEntry[str]) -> bool:
    """Whether it is an environment, a repository or a cache, which no stack should see."""
    if _TOOL_OUTPUT.fullmatch(item.name):
        return True
    if item.name in _PARTS_OF_A_VENV:
        return os.path.exists(f"{os.path.dirname(item.path)}/pyvenv.cfg")
    if not os.path.isdir(item.path):
        return False
    if os.path.exists(f"{item.path}/pyvenv.cfg"):  # `python -m venv backend` shares its folder.
        return set(os.listdir(item.path)) <= {*_PARTS_OF_A_VENV, *_ALSO_IN_A_VENV}
    return any(os.path.exists(f"{item.path}/{sign}") for sign in _SIGNS_OF_A_TOOL)


class Builds:
    """Recognises what an earlier build left in a project, for another torch or Python."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.ignored = _listed(root, "--others", "--ignored", "--exclude-standard", "--directory")
        tracked = _listed(root, *_BUILT_AT_THE_TOP)
        untracked = {root / name for name in _BUILT_AT_THE_TOP} - {
            folder for file in tracked for folder in (file, *file.parents)
        }
        ignored = {path for path in self.ignored if _BUILT_IF_IGNORED.fullmatch(path.name)}
        self._known = set(map(str, untracked | ignored))

    def hold(self, item: os.DirEntry[str]) -> bool:
        """Whether a build made this file or folder."""
        if not item.path.startswith(f"{self._root}/"):
            return False
        if item.path in self._known or _BUILT.fullmatch(item.name):
            return True
        is_from_setuptools = item.name == "build" and any(Path(item).glob("temp.*"))
        is_from_cmake = os.path.exists(f"{item.path}/CMakeCache.txt")
        return is_from_setuptools or is_from_cmake


def digest_of_tree(source: Path) -> str:
    """Changes with anything that a build of `source` may read."""
    builds, hasher, seen = Builds(source), hashlib.sha256(), {source.resolve()}

    def files(folder: Path, is_data: bool) -> Iterator[tuple[Path, bool]]:
        for item in sorted(os.scandir(folder), key=lambda item: item.name):
            path = Path(item)
            if is_a_tools_own(item) or builds.hold(item):
                continue
            if os.path.isfile(item):
                yield path, is_data or item.stat().st_size > _LARGEST_READ
            elif os.path.isdir(item) and path.resolve() not in seen:
                seen.add(path.resolve())
                yield from files(path, is_data or item.is_symlink() or path in builds.ignored)

    for path, is_data in files(source, is_data=False):
        hasher.update(os.fsencode(path.relative_to(source)) + b"\0")
        if is_data:  # These are too many or too large to read.
            hasher.update(f"{path.stat().st_size} {path.stat().st_mtime_ns}".encode())
        else:
            hasher.update(sha256_of(path))
    return hasher.hexdigest()[:16]


def repository_of(folder: Path) -> Path:
    """The top of the git checkout that tracks files in `folder`, or else `folder`."""
    top = _git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")
    return Path(os.fsdecode(top)) if top and _listed(folder) else folder


def lend_history(source: Path, copy: Path) -> None:
    """Give `copy` a git directory of its own, since versions are often read from it."""
    if (source / ".git").exists():
        _git(source, "clone", "--quiet", "--shared", "--bare", ".", str(copy / ".git"))
    if (copy / ".git").exists():
        _git(copy, "config", "core.bare", "false")
        _git(copy, "reset", "--quiet")
        _git(copy, "remote", "remove", "origin")  # A push there would change the original.
        _git(copy, "fetch", "--quiet", "--no-tags", str(source), "refs/remotes/*:refs/remotes/*")
        for setting in _git(source, "config", "-z", "--get-regexp", r"^remote\.").split(b"\0")[:-1]:
            _git(copy, "config", "--add", *os.fsdecode(setting).split("\n", 1))


def _listed(source: Path, *options: str) -> set[Path]:
    names = _git(source, "ls-files", "-z", *options).split(b"\0")
    return {source / os.fsdecode(name) for name in names if name}


def _git(folder: Path, *arguments: str) -> bytes:
    """Nothing, where there is no git or no repository."""
    try:
        return run_git(*arguments, folder=folder).stdout
    except Unfinished:
        return b""
