"""Pre-releases. Each has a folder of its own, which nothing that recommends a version reads."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from torchmatrix.catalogue.bundled import IN_USE, Folder
from torchmatrix.evidence.compatibility import Judge, bundled_judge
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.matrix.model import Pin
from torchmatrix.releases.builds import BuildIndex
from torchmatrix.releases.names import NameIndex
from torchmatrix.results.grid import Grid, read_grid


@dataclass(frozen=True)
class Preview:
    """One pre-release. Its names and builds are laid out as the cache's are."""

    knowledge: Folder
    package: str
    version: str

    def __str__(self) -> str:
        return f"{self.package} {self.version}"

    @property
    def folder(self) -> Path:
        return self.knowledge.previews / f"{self.package}-{self.version}"

    @property
    def grid(self) -> Path:
        return self.folder / "grid"

    @property
    def map(self) -> Path:
        return self.folder / "map"

    def names(self) -> NameIndex:
        """The index of names, with this pre-release in it."""
        return NameIndex(self.folder, bundled=self.knowledge.index / "names")

    def whole_grid(self) -> Grid:
        """The grid, with this pre-release's cells in it."""
        return Grid([*read_grid(self.knowledge.grid).cells, *read_grid(self.grid).cells])

    def add_requirements(self, tools: Toolbox) -> None:
        """Read what it needs from its wheel, unless that was done."""
        index = BuildIndex(self.folder, tools.index, folder=self.knowledge.index / "builds")
        index.release(self.package, self.version)

    def drop(self) -> None:
        """Delete all that is known of it."""
        (self.knowledge.notes / f"{self.folder.name}.json").unlink(missing_ok=True)
        shutil.rmtree(self.folder)


def stored_previews(knowledge: Folder) -> Iterator[Preview]:
    """The pre-releases that the knowledge holds."""
    for folder in sorted(knowledge.previews.glob("*-*")):
        package, _, version = folder.name.rpartition("-")
        yield Preview(knowledge, package, version)


def judge_for(pins: Mapping[str, Pin], tools: Toolbox) -> Judge:
    """The usual judge. Only pins that name a stored pre-release exactly get its cells too."""
    exact = {(pin.name, pin.specifier.lstrip("=")) for pin in pins.values()}
    for it in (it for it in stored_previews(IN_USE) if (it.package, it.version) in exact):
        return Judge(
            it.whole_grid(), bundled_knowledge(), it.names(), BuildIndex(it.folder).release
        )
    return bundled_judge(tools.names, tools.release_of)


def coming_release(package: str, tools: Toolbox) -> str | None:
    """A package's newest release, if that is a pre-release with a wheel and is not yanked."""
    usable = (it for it in tools.index.files(package) if it.is_for_linux and not it.yanked)
    newest = max((it.version for it in usable), default=Version("0"))
    return newest.public if newest.is_prerelease else None
