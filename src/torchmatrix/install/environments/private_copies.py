"""A copy of a project in which code may write anything, and reach neither the original nor a
later copy.

The copy mirrors absolute paths: /home/me/project is at BASE/home/me/project, and a folder that one
of its links leads to is mirrored beside it. What is too large to copy is reflinked or overlaid.
"""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import HostLacks
from torchmatrix.install.cache.budget import format_size
from torchmatrix.install.cache.copying import copy_file, reflink
from torchmatrix.install.environments import mounts, trees
from torchmatrix.install.environments.installation import scratch_entry
from torchmatrix.install.environments.inventory import MOST_FILES, Inventory, Tree
from torchmatrix.install.toolbox import Toolbox

_MOST_COPIED = 2 * 10**9


@dataclass(frozen=True)
class PrivateCopy:
    original: Path
    base: Path
    left_out: Collection[Path]

    @property
    def root(self) -> Path:
        return _under(self.base, self.original)

    def redirect(self, text: str) -> str:
        """Make absolute paths into the project, in a command or a variable, lead to the copy."""

        def moved(found: re.Match[str]) -> str:
            path = Path(os.path.normpath(found[0]))
            is_copied = path.is_relative_to(self.original)
            is_copied &= not any(map(path.is_relative_to, self.left_out))
            return f"{self.base}{found[0]}" if is_copied else found[0]

        start, rest = r"(?<![\w./~-])", r"""(?![\w.-])[^\s:;,'"]*"""
        return re.sub(start + re.escape(str(self.original)) + rest, moved, text)


@dataclass(frozen=True)
class Original:
    root: Path
    # Paths that are used as they are, so that what is written there reaches the original.
    shared: Collection[Path] = ()
    # Paths that the copy must hold, which may lie outside `root`.
    needed: Sequence[Path] = ()
    # Whether it is to be built, so that earlier build products must be left out.
    is_to_be_built: bool = False

    def prepare(self, tools: Toolbox) -> None:
        """Stop now if no copy can be made. An overlay needs this before any thread starts."""
        with self._copied(tools, is_a_trial=True):
            pass

    @contextmanager
    def private_copy(self, tools: Toolbox) -> Iterator[PrivateCopy]:
        """Make a private copy, and remove it afterwards."""
        with self._copied(tools, is_a_trial=False) as copy:
            yield copy

    @contextmanager
    def _copied(self, tools: Toolbox, is_a_trial: bool) -> Iterator[PrivateCopy]:
        top = trees.repository_of(self.root)
        starts = [top, self.root, *(path.resolve() for path in self.needed)]
        builds = trees.Builds(self.root) if self.is_to_be_built else None
        with scratch_entry(tools) as entry, ExitStack() as mounted:
            folder = entry.fill()
            found = Inventory(starts, [*self.shared, tools.cache.root], builds)
            maker, small = _Maker(found, folder, mounted), _small_enough(found)
            if not is_a_trial:
                tools.make_room(sum(found.trees[root].cost for root in small))
            for root, tree in sorted(found.trees.items()):
                if root not in small:
                    self._stand_in_for(tree, maker, is_a_trial)
                elif not is_a_trial:
                    maker.copy(tree)
            if not is_a_trial:
                maker.link_shared(but=tools.cache.root)
                trees.lend_history(top, _under(maker.base, top))
            left_out = {path for tree in found.trees.values() for path in tree.left_out}
            yield PrivateCopy(self.root, maker.base, left_out - found.trees.keys())

    def _stand_in_for(self, tree: Tree, maker: "_Maker", is_a_trial: bool) -> None:
        if len(tree.files) > MOST_FILES:
            raise self._refusal(tree, f"it has more than {MOST_FILES:,} files")
        if maker.can_reflink(tree):
            if not is_a_trial:
                maker.copy(tree)
            return
        try:
            maker.overlay(tree)
        except OSError as error:
            why = f"this host gives neither reflinks nor an overlay ({error.strerror})"
            raise self._refusal(tree, why) from None

    def _refusal(self, tree: Tree, why: str) -> HostLacks:
        heaviest, cost = _heaviest(tree, self.root)
        inside = heaviest.is_relative_to(self.root)
        name = heaviest.relative_to(self.root) if inside else heaviest
        return HostLacks(
            f"{name} (about {format_size(cost)}) is too large to copy for each stack, and {why}. "
            f"If your code only reads it, add --share {name}, or 'share: [{name}]' under "
            "'project:' in matrix.yaml. What is written there then reaches the original"
        )


class _Maker:
    def __init__(self, found: Inventory, folder: Path, mounted: ExitStack) -> None:
        self._found, self._folder, self._mounted = found, folder, mounted
        self.base = folder / "copy"
        self._overlays: dict[Path, Path] = {}

    def copy(self, tree: Tree) -> None:
        for folder in [str(tree.root.parent), *tree.folders]:
            os.makedirs(f"{self.base}{folder}", exist_ok=True)
        for file in tree.files:
            with suppress(PermissionError, FileNotFoundError):  # Nor could its code read it.
                copy_file(file, f"{self.base}{file}")
        for link, target in tree.links.items():
            self._link(_under(self.base, link), target)

    def can_reflink(self, tree: Tree) -> bool:
        with suppress(OSError, StopIteration):
            file = next(file for file in tree.files if os.path.getsize(file))
            return reflink(file, f"{self._folder}/reflinked")
        return False

    def overlay(self, tree: Tree) -> None:
        place = _under(self.base, tree.root)
        if tree.root.is_file():  # Only a folder can be overlaid.
            folder = tree.root.parent
            if folder not in self._overlays:
                self._mount(Tree(folder), self._folder / f"files-{len(self._overlays)}")
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(self._overlays[folder] / tree.root.name)
        else:
            self._mount(tree, place)

    def link_shared(self, but: Path) -> None:
        for path in sorted(self._found.shared - {but}):
            if not self._found.is_shared(path.parent):
                _under(self.base, path).parent.mkdir(parents=True, exist_ok=True)
                _under(self.base, path).symlink_to(path)

    def _mount(self, tree: Tree, place: Path) -> None:
        changes = self._folder / f"changes-{len(os.listdir(self._folder))}"
        for path in tree.left_out:
            mounts.hide(changes / path.relative_to(tree.root))
        for link, target in tree.links.items():
            self._link(changes / link.relative_to(tree.root), target)
        self._mounted.enter_context(mounts.overlay(tree.root, changes, place))
        self._overlays[tree.root] = place

    def _link(self, link: Path, target: Path) -> None:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target if self._found.is_shared(target) else _under(self.base, target))


def _under(base: Path, path: Path) -> Path:
    return base / path.relative_to("/")


def _small_enough(found: Inventory) -> set[Path]:
    """The trees that are simply copied: the smallest, until the limit is used up."""
    small, total = set(), 0
    for tree in sorted(found.trees.values(), key=lambda tree: tree.cost):
        total += tree.cost
        if total <= _MOST_COPIED:
            small.add(tree.root)
    return small


def _heaviest(tree: Tree, project: Path) -> tuple[Path, int]:
    """The costliest folder or file that is not the project itself, nor a folder above it."""
    around = {project, *project.parents}
    if tree.root not in around:
        return tree.root, tree.cost
    costs: Counter[Path] = Counter()
    for folder, cost in tree.costs.items():
        if folder not in around:
            costs[[each for each in (folder, *folder.parents) if each not in around][-1]] += cost
    loose = set(map(str, around))
    costs.update({Path(f): os.path.getsize(f) for f in tree.files if os.path.dirname(f) in loose})
    return costs.most_common(1)[0]
