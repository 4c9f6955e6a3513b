"""List what a private copy of a project must hold: its files, and all that its links lead to."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix.install.environments.trees import Builds, is_a_tools_own

MOST_FILES = 2_000_000
_SYSTEM = tuple(f"/{name}/" for name in ("dev", "proc", "sys", "etc", "usr/bin", "usr/lib"))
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

    @property
    def cost(self) -> int:
        return self.costs.total()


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
            str(root.parent) in self._listed and not root.is_dir()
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
            tree.costs[root] = root.stat().st_size + _BYTES_FOR_A_FILE
            return
        device, folders = root.stat().st_dev, [str(root)]
        while folders and len(tree.files) <= MOST_FILES:
            with suppress(PermissionError, FileNotFoundError):
                folders += self._list(folders.pop(), tree, device)

    def _list(self, folder: str, tree: Tree, device: int) -> list[str]:
        """Add one folder's files to `tree`, and return the folders in it."""
        inner, cost = [], 0
        self._listed.add(folder)
        tree.folders.append(folder)
        for item in os.scandir(folder):
            if (
                item.path in self._taken
                or is_a_tools_own(item)
                or (self._builds and self._builds.hold(item))
            ):
                tree.left_out.append(Path(item))
            elif item.is_symlink():
                tree.links[Path(item)] = Path(os.path.realpath(item))
                self._waiting.append(tree.links[Path(item)])
            elif item.is_file():
                tree.files.append(item.path)
                cost += item.stat().st_size + _BYTES_FOR_A_FILE
            elif item.is_dir() and item.stat().st_dev == device:
                inner.append(item.path)
            elif item.is_dir():  # An overlay would not show what is mounted inside its folder.
                tree.left_out.append(Path(item))
                self._waiting.append(Path(item))
        tree.costs[Path(folder)] = cost
        return inner
