"""List what a private copy of a project must hold: its files, and all that its links lead to."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from torchmatrix.install.environments.trees import Builds, is_a_tools_own

Item = TypeVar("Item")

MOST_FILES = 2_000_000
# A program or a library may not work from another place.
_SYSTEM = ("/proc/", "/sys/", "/usr/bin/", "/usr/lib/")
# Copying a small file takes about as long as copying this many bytes.
_BYTES_FOR_A_FILE = 20_000


@dataclass
class Tree:
    """A folder on one file system, or a single file."""

    root: Path
    folders: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    # Each symbolic link, and the real path that it leads to.
    links: dict[Path, Path] = field(default_factory=dict)
    left_out: list[Path] = field(default_factory=list)
    # What copying the files directly in each folder would cost, in bytes.
    costs: Counter[Path] = field(default_factory=Counter)
    # Whether it has more than MOST_FILES, so that the lists are not whole.
    is_cut_short: bool = False

    @property
    def cost(self) -> int:
        return self.costs.total()

    def split(self, kept: Collection[Path], most: int) -> Iterator["Tree"]:
        """Take out the costliest folders and files directly in `kept`, until it costs `most`."""
        names, costs = set(map(str, kept)), Counter[Path]()
        for folder, cost in self.costs.items():
            if folder not in kept:
                costs[next(p for p in (folder, *folder.parents) if p.parent in kept)] += cost
        loose = [Path(file) for file in self.files if os.path.dirname(file) in names]
        costs.update({file: _cost_of(file) for file in loose})
        for root, cost in costs.most_common():
            if self.cost <= most:
                return
            yield self._taken_out(root, cost)

    def _taken_out(self, root: Path, cost: int) -> "Tree":
        def is_inside(path: str | Path) -> bool:
            return f"{path}/".startswith(f"{root}/")

        part = Tree(root, costs=Counter({root: cost}), is_cut_short=self.is_cut_short)
        part.folders, self.folders = _divided(self.folders, is_inside)
        part.files, self.files = _divided(self.files, is_inside)
        part.left_out, self.left_out = _divided(self.left_out, is_inside)
        part.links = {link: self.links.pop(link) for link in list(filter(is_inside, self.links))}
        self.costs = Counter({f: each for f, each in self.costs.items() if not is_inside(f)})
        self.costs[root.parent] -= 0 if part.folders else cost
        self.left_out.append(root)
        return part


class Inventory:
    def __init__(
        self,
        starts: Sequence[Path],
        shared: Collection[Path],
        builds: Builds | None,
    ) -> None:
        self.trees: dict[Path, Tree] = {}
        # What the copy reaches in the original: what the user shares, and what cannot be written.
        self.shared = set(shared)
        self._builds = builds
        self._waiting = list(reversed(starts))
        self._listed: set[str] = set()
        # What has a place in the copy already, and so is left out of a folder that holds it.
        self._taken = set(map(str, shared))
        while self._waiting:
            self._add(self._waiting.pop())

    def is_shared(self, path: Path) -> bool:
        """Whether the copy uses the original at this path."""
        return not self.shared.isdisjoint([path, *path.parents])

    def _add(self, root: Path) -> None:
        is_listed = str(root) in self._listed or (
            str(root.parent) in self._listed and not os.path.isdir(root)
        )
        if is_listed or root in self.trees or self.is_shared(root) or not os.path.exists(root):
            return
        is_read_only = os.statvfs(root).f_flag & os.ST_RDONLY
        is_special = f"{root}/".startswith(_SYSTEM) or not (root.is_dir() or root.is_file())
        self._taken.add(str(root))
        if self.trees and (is_read_only or is_special):
            self.shared.add(root)
            return
        tree = self.trees[root] = Tree(root)
        if root.is_file():
            tree.files.append(str(root))
            tree.costs[root] = _cost_of(root)
            return
        device, folders = root.stat().st_dev, [str(root)]
        while folders and len(tree.files) <= MOST_FILES:
            folder = folders.pop()
            self._listed.add(folder)
            tree.folders.append(folder)
            for item in _items_in(folder):
                with suppress(FileNotFoundError, PermissionError):  # Nor could its code read it.
                    if self._is_a_folder_to_list(item, tree, device):
                        folders.append(item.path)
        tree.is_cut_short = bool(folders)

    def _is_a_folder_to_list(self, item: os.DirEntry[str], tree: Tree, device: int) -> bool:
        """Anything else is put in its place in `tree`."""
        is_built = self._builds and self._builds.hold(item)
        if item.path in self._taken or is_built or is_a_tools_own(item):
            tree.left_out.append(Path(item))
        elif item.is_symlink():
            tree.links[Path(item)] = Path(os.path.realpath(item))
            self._waiting.append(tree.links[Path(item)])
        elif item.is_file():
            tree.costs[Path(item).parent] += _cost_of(item)
            tree.files.append(item.path)
        elif item.is_dir() and item.stat().st_dev == device:
            return True
        elif item.is_dir():  # An overlay would not show what is mounted inside its folder.
            tree.left_out.append(Path(item))
            self._waiting.append(Path(item))
        return False


def _items_in(folder: str) -> list[os.DirEntry[str]]:
    with suppress(FileNotFoundError, PermissionError):
        return list(os.scandir(folder))
    return []


def _cost_of(file: Path | os.DirEntry[str]) -> int:
    return file.stat().st_size + _BYTES_FOR_A_FILE


def _divided(items: list[Item], test: Callable[[Item], bool]) -> tuple[list[Item], list[Item]]:
    return [item for item in items if test(item)], [item for item in items if not test(item)]
