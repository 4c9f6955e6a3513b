"""Measure the cache, and evict the least recently used entries to stay within a budget."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from torchmatrix.errors import Unfinished
from torchmatrix.install.cache.entries import Cache, Entry
from torchmatrix_probe.run_files import write_whole

# Of the space that the cache could have: what is free, and what it holds already.
DEFAULT_SHARE = 0.7
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def parse_size(text: str) -> int:
    """The bytes in a size such as `12GB`. Raises ValueError."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([kmgt])(i?)b?", text.strip().lower())
    if not found:
        raise ValueError(f"'{text}' is not a size; write one such as 12GB")
    unit = 1024 ** list(_UNITS).index(found[2]) if found[3] else _UNITS[found[2]]
    return int(float(found[1]) * unit)


def format_size(size: float) -> str:
    """A number of bytes as people write it, such as `1.5 GB`."""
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
        """The bytes that the entry holds, counting those that it shares with others."""
        return sum(self._sizes[inode] for inode in self._files[entry])

    def remove(self, entry: Entry) -> bool:
        """Delete the entry and take it off the total. False when a run is using it."""
        if not entry.remove():
            return False
        for inode in self._files.pop(entry):
            self._owners[inode] -= 1
            if not self._owners[inode]:
                self.total -= self._sizes[inode]
        return True

    def _inodes(self, entry: Entry) -> set[int]:
        found, folders = set(), [str(entry.path)]
        while folders:
            # Another run may be at work there.
            with suppress(FileNotFoundError, PermissionError), os.scandir(folders.pop()) as listed:
                for item in listed:
                    inode = item.inode()
                    if inode not in self._sizes:
                        with suppress(FileNotFoundError):
                            self._sizes[inode] = item.stat(follow_symlinks=False).st_blocks * 512
                    if inode in self._sizes:
                        found.add(inode)
                    # A project's data may be mounted in its private copy.
                    is_mounted = entry.kind == "scratch" and item.is_dir() and os.path.ismount(item)
                    if item.is_dir(follow_symlinks=False) and not is_mounted:
                        folders.append(item.path)
        return found


class NoRoom(Unfinished):
    """What is in use leaves too little of the disk or the budget."""


def make_room(cache: Cache, needed: int, budget: int | None, tell: Callable[[str], None]) -> None:
    """Evict entries until `needed` more bytes fit the budget, or raise NoRoom."""
    for entry in cache.entries():  # What a killed run left is of no use, whatever the budget.
        if entry.kind == "scratch" or not entry.is_complete:
            entry.remove()
    with cache.shared("locks") as folder:
        tally = folder / "usage"
        free = shutil.disk_usage(cache.root).free
        total = _at_most(tally, free)
        if total is None or total + needed > _aim(total, free, budget) or needed > free / 2:
            total = _evict(cache, needed, budget, tell)
            free = shutil.disk_usage(cache.root).free
        write_whole(tally, f"{total + needed} {free - needed}".encode())


def _at_most(tally: Path, free: int) -> int | None:
    """Measuring a large cache takes seconds. It can only have grown by what the disk has lost."""
    with suppress(OSError, ValueError):
        total, free_then = map(int, tally.read_text().split())
        return total + max(0, free_then - free)
    return None


def _aim(total: int, free: int, budget: int | None) -> float:
    return (total + free) * DEFAULT_SHARE if budget is None else min(budget, total + free)


def _evict(cache: Cache, needed: int, budget: int | None, tell: Callable[[str], None]) -> int:
    usage = Usage(cache)
    before, free = usage.total, shutil.disk_usage(cache.root).free
    aim, reachable = _aim(before, free, budget), before + free
    # The default is a preference: one stack may go past it, if the disk has the room.
    limit = reachable if budget is None else aim
    for entry in usage.entries:
        if usage.total + needed > aim:
            usage.remove(entry)
    if before - usage.total >= 10**6:
        tell(f"evicted {format_size(before - usage.total)} from the cache")
    if usage.total + needed > limit:
        bound = "the disk has room for" if limit == reachable else "the disk budget is"
        raise NoRoom(
            f"this stack needs about {format_size(usage.total + needed)} of cache, "
            f"and {bound} {format_size(limit)}"
        )
    return usage.total
