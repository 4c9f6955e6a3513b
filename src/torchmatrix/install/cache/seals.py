"""Notice that a cached file has changed since it was downloaded or built.

A seal holds digests of a set of files. Their sizes and dates are quick to compare. Their contents
are read only when those differ, as they do after the cache was copied to another machine.
"""

import hashlib
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path


@dataclass(frozen=True)
class Seal:
    path: Path
    root: Path
    # Relative to `root`.
    files: Sequence[str]

    @classmethod
    def of_folder(cls, path: Path, root: Path) -> "Seal":
        """The seal, kept at `path`, of every file under `root`."""
        return cls(path, root, sorted(_files_in(str(root), "")))

    def record(self, with_contents: bool = True) -> None:
        """Accept the files as they are now."""
        self._add(self._stamps(), *([self._contents()] if with_contents else []))

    def holds(self) -> bool:
        """Whether the files are as they were recorded. False when nothing was recorded."""
        known = self.path.read_text().split() if self.path.exists() else []
        if (stamps := self._stamps()) in known:
            return True
        if not any(each.startswith("contents:") for each in known) or self._contents() not in known:
            return False
        self._add(stamps)
        return True

    def _add(self, *digests: str) -> None:
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("a") as file:
            file.write("".join(f"{each}\n" for each in digests))

    def _stamps(self) -> str:
        stamps = []
        for name in self.files:
            with suppress(OSError):
                status = os.stat(f"{self.root}/{name}")
                stamps.append((name, status.st_size, status.st_mtime_ns))
        return f"stamps:{_digest(stamps)}"

    def _contents(self) -> str:
        sums = []
        for name in self.files:
            with suppress(OSError), open(f"{self.root}/{name}", "rb") as file:
                checksum = 0
                for block in iter(partial(file.read, 1 << 20), b""):
                    checksum = zlib.crc32(block, checksum)
                sums.append((name, checksum))
        return f"contents:{_digest(sums)}"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _files_in(root: str, folder: str) -> Iterator[str]:
    """Without bytecode and lock files, which come and go as the others are used."""
    for item in os.scandir(f"{root}/{folder}"):
        if item.is_dir(follow_symlinks=False):
            if item.name != "__pycache__":
                yield from _files_in(root, f"{folder}{item.name}/")
        elif item.is_file(follow_symlinks=False) and not item.name.endswith(".lock"):
            yield folder + item.name
