"""Copy files, without their bytes where the file system can."""

import os
import shutil
from pathlib import Path

_FICLONE = 0x40049409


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


def break_hard_links(root: Path) -> None:
    """Give every file under `root` bytes of its own, so that writing to it changes no other."""
    for file in _hard_links(root):
        copy_file(file, f"{file}.torchmatrix")
        os.replace(f"{file}.torchmatrix", file)


def bytes_to_break_hard_links(root: Path) -> int:
    """The room that it takes where the file system has no reflinks."""
    return sum(map(os.path.getsize, _hard_links(root)))


def _hard_links(root: Path) -> list[str]:
    files = [os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names]
    return [file for file in files if os.lstat(file).st_nlink > 1 and not os.path.islink(file)]
