"""Measure the cache, and evict the least recently used entries to stay within a budget."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from torchmatrix.cache.entries import Cache, Entry
from torchmatrix.errors import Unfinished

# Of the space that the cache could have: what is free, and what it holds already.
DEFAULT_SHARE = 0.7
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def parse_size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([kmgt])(i?)b?", text.strip().lower())
    if not found:
        raise ValueError(f"'{text}' is not a size; write one such as 12GB")
    unit = 1024 ** list(_UNITS).index(found[2]) if found[3] else _UNITS[found[2]]
    return int(float(found[1]) * unit)


def format_size(size: float) -> str:
    if size >= 10**9:
        return f"{size / 10**9:.1f} GB"
    return f"{size / 10**6:.0f} MB" if size >= 10**6 else f"{size / 10**3:.0f} kB"


class Usage:
    """A file that is hard-linked into several entries counts once."""

    def __init__(self, cache: Cache) -> None:
        self._sizes: dict[int, int] = {}
        self._files = {entry: self._inodes(entry) for entry in cache.entries()}
        self._owners = Counter(inode for inodes in self._files.values() for inode in inodes)
        self.total = sum(self._sizes.values())

    @property
    def entries(self) -> list[Entry]:
        return list(self._files)

    def size_of(self, entry: Entry) -> int:
        return sum(self._sizes[inode] for inode in self._files[entry])

    def remove(self, entry: Entry) -> bool:
        if not entry.remove():
            return False
        for inode in self._files.pop(entry):
            self._owners[inode] -= 1
            if not self._owners[inode]:
                self.total -= self._sizes[inode]
        return True

    def _inodes(self, entry: Entry) -> set[int]:
        found = set()
        for folder, folders, files in os.walk(entry.path):
            for name in (*folders, *files):
                with suppress(FileNotFoundError):  # Another run is at work there.
                    status = os.lstat(os.path.join(folder, name))
                    self._sizes[status.st_ino] = status.st_blocks * 512
                    found.add(status.st_ino)
        return found


def make_room(cache: Cache, needed: int, budget: int | None, tell: Callable[[str], None]) -> None:
    usage = Usage(cache)
    reachable = shutil.disk_usage(cache.root).free + usage.total
    # The default is a preference: one stack may go past it, if the disk has the room.
    limit = reachable if budget is None else min(budget, reachable)
    aim = reachable * DEFAULT_SHARE if budget is None else limit
    before = usage.total
    for entry in usage.entries:
        # What a killed run left is of no use, whatever the budget.
        if usage.total + needed > aim or entry.kind == "scratch" or not entry.is_complete:
            usage.remove(entry)
    if before - usage.total >= 10**6:
        tell(f"evicted {format_size(before - usage.total)} from the cache")
    if usage.total + needed > limit:
        bound = "the disk has room for" if limit == reachable else "the disk budget is"
        raise Unfinished(
            f"this stack needs about {format_size(usage.total + needed)} of cache, "
            f"and {bound} {format_size(limit)}"
        )
