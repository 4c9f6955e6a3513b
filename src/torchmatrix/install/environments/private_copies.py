"""A copy of a project in which code may write anything, and reach neither the original nor a
later copy.

The copy mirrors absolute paths: /home/me/project is at BASE/home/me/project, and a folder that one
of its links leads to is mirrored beside it. What is too large to copy is reflinked or overlaid.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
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
    # For each path that is mirrored or left out, whether it is mirrored. The nearest one counts.
    mirrored: Mapping[Path, bool]
    has_an_overlay: bool

    @property
    def root(self) -> Path:
        return _under(self.base, self.original)

    def redirect(self, text: str) -> str:
        """Make the absolute paths in a command or a variable lead to the copy's files."""
        start = rf"{re.escape(str(self.original))}|~(?=/)|\$HOME\b|\$\{{HOME\}}|/(?!/)"
        return re.sub(rf"""(?<![\w./~}})*-])({start})([^\s:;,'"]*)""", self._redirected, text)

    def lacks(self, path: str) -> Path | None:
        """The original of a path that code in the copy did not find, if that exists."""
        real = Path(os.path.normpath(self.original / path))
        return real if os.path.exists(real) and not self._holds(real.resolve()) else None

    def _redirected(self, found: re.Match[str]) -> str:
        start = os.path.expanduser("~") if found[1][0] in "~$" else found[1]
        parts = (start + found[2]).split("/")
        # A link may lead into the project, as a cluster's home folder often is one.
        for count in range(2, len(parts) + 1):
            real = os.path.realpath("/".join(parts[:count]))
            whole = "/".join([real, *parts[count:]])
            if self._holds(Path(real)):
                is_held = self._holds(Path(os.path.normpath(whole)))
                return f"{self.base}{whole}" if is_held else found[0]
        return found[0]

    def _holds(self, path: Path) -> bool:
        return next((self.mirrored[p] for p in (path, *path.parents) if p in self.mirrored), False)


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
            maker, small = _Maker(found, folder, mounted), _set_the_large_apart(found, self.root)
            if cut_short := [tree for tree in found.trees.values() if tree.is_cut_short]:
                largest = max(cut_short, key=lambda tree: len(tree.files))
                raise self._refusal(largest, f"it has more than {MOST_FILES:,} files")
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
            mirrored = dict.fromkeys(left_out | found.shared, False) | dict.fromkeys(
                found.trees, True
            )
            yield PrivateCopy(self.root, maker.base, mirrored, bool(maker.overlays))

    def _stand_in_for(self, tree: Tree, maker: "_Maker", is_a_trial: bool) -> None:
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
        name = tree.root.relative_to(self.root) if self.root in tree.root.parents else tree.root
        return HostLacks(
            f"{name} (about {format_size(tree.cost)}) is too large to copy for each stack, "
            f"and {why}. If your code only reads it, add --share {name}, or 'share: [{name}]' "
            "under 'project:' in matrix.yaml. What is written there then reaches the original"
        )


class _Maker:
    def __init__(self, found: Inventory, folder: Path, mounted: ExitStack) -> None:
        self._found, self._folder, self._mounted = found, folder, mounted
        self.base = folder / "copy"
        self.overlays: dict[Path, Path] = {}

    def copy(self, tree: Tree) -> None:
        for folder in [str(tree.root.parent), *tree.folders]:
            os.makedirs(f"{self.base}{folder}", exist_ok=True)
        for file in tree.files:
            with suppress(PermissionError, FileNotFoundError):  # Nor could its code read it.
                copy_file(file, f"{self.base}{file}")
        for link, target in tree.links.items():
            self._link(link, target, _under(self.base, link))

    def can_reflink(self, tree: Tree) -> bool:
        with suppress(OSError, StopIteration):
            file = next(file for file in tree.files if os.path.getsize(file))
            return reflink(file, f"{self._folder}/reflinked")
        return False

    def overlay(self, tree: Tree) -> None:
        place = _under(self.base, tree.root)
        if tree.root.is_file():  # Only a folder can be overlaid.
            folder = tree.root.parent
            if folder not in self.overlays:
                self._mount(Tree(folder), self._folder / f"files-{len(self.overlays)}")
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(self.overlays[folder] / tree.root.name)
        else:
            self._mount(tree, place)

    def link_shared(self, but: Path) -> None:
        for path in sorted(self._found.shared - {but}):
            if not self._found.is_shared(path.parent):
                _under(self.base, path).parent.mkdir(parents=True, exist_ok=True)
                _under(self.base, path).symlink_to(path)

    def _mount(self, tree: Tree, place: Path) -> None:
        changes = self._folder / f"changes-{len(os.listdir(self._folder))}"
        # An ordinary user's overlay cannot take over a folder of another owner or group.
        for folder in tree.folders:
            (changes / Path(folder).relative_to(tree.root)).mkdir(parents=True, exist_ok=True)
        for path in tree.left_out:
            mounts.hide(changes / path.relative_to(tree.root))
        for link, target in tree.links.items():
            self._link(link, target, changes / link.relative_to(tree.root))
        self._mounted.enter_context(mounts.overlay(tree.root, changes, place))
        self.overlays[tree.root] = place

    def _link(self, link: Path, target: Path, place: Path) -> None:
        written = link.readlink()
        # Git would show a tracked link as changed.
        is_kept = not written.is_absolute() and os.path.normpath(link.parent / written) == str(
            target
        )
        place.parent.mkdir(parents=True, exist_ok=True)
        if self._found.is_shared(target):
            place.symlink_to(target)
        else:
            place.symlink_to(written if is_kept else _under(self.base, target))


def _under(base: Path, path: Path) -> Path:
    return base / path.relative_to("/")


def _set_the_large_apart(found: Inventory, project: Path) -> set[Path]:
    """Make the project's large folders trees of their own, and return the trees to simply copy."""
    around = {project, *project.parents}
    for tree in [tree for tree in found.trees.values() if tree.root in around]:
        found.trees |= {part.root: part for part in tree.split(around, _MOST_COPIED)}
    small, total = set(), 0
    for tree in sorted(found.trees.values(), key=lambda tree: (tree.root not in around, tree.cost)):
        total += tree.cost
        if total <= _MOST_COPIED:
            small.add(tree.root)
    return small
