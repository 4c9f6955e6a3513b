"""Copy files, without their bytes where the file system can."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

_FICLONE = 0x40049409
# Files of this size are compiled libraries, which nobody edits, and nine tenths of a CUDA stack.
_TOO_LARGE_TO_COPY = 20 * 10**6


def reflink(source: str, target: str) -> bool:
    """Make `target` a copy-on-write clone. False where the file system has none."""
    import fcntl  # Windows has none.

    with open(source, "rb") as old, open(target, "wb") as new:
        try:
            fcntl.ioctl(new, _FICLONE, old.fileno())
        except OSError:
            return False
    return True


def copy_file(source: str, target: str) -> None:
    """Copy a file with its mode and date, which build tools and bytecode go by."""
    if not reflink(source, target):
        shutil.copyfile(source, target)
    shutil.copystat(source, target)


def break_hard_links(root: Path, make_room: Callable[[int], None] = lambda size: None) -> None:
    """Give the files under `root` bytes of their own, so that writing to one changes no other.

    The largest stay linked: if one is written to, its wheel's seal tells. `make_room` is first
    given the bytes that this takes where the file system has no reflinks.
    """
    files = [os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names]
    linked = [file for file in files if os.lstat(file).st_nlink > 1 and not os.path.islink(file)]
    linked = [file for file in linked if os.path.getsize(file) < _TOO_LARGE_TO_COPY]
    make_room(sum(map(os.path.getsize, linked)))
    for file in linked:
        copy_file(file, f"{file}.torchmatrix")
        os.replace(f"{file}.torchmatrix", file)
