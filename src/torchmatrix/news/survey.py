"""Read the packages around a release, as they were on its day."""

import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from torchmatrix.errors import Unfinished, Unreachable
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.news.broken_packages import Reading, broken_packages, read_package
from torchmatrix.news.sources import Archive, newest_archive, python_files, unpack
from torchmatrix.project.code.scanning import scan
from torchmatrix.releases.names import NameIndex
from torchmatrix.releases.names.packages import PACKAGES
from torchmatrix.results.release_notes import BrokenPackage
from torchmatrix.uses.indexed import Releases
from torchmatrix.versions import satisfies

# Only version tests need it, and the grid measures on it wherever it can.
_PYTHON = "3.11"


@dataclass
class Survey:
    """Finds the packages that one release breaks, and keeps account of those that are not read."""

    package: str
    previous: str
    version: str
    names: NameIndex
    tools: Toolbox
    readings: dict[str, Reading] = field(default_factory=dict)
    held_back: dict[str, str] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)

    def broken_among(self, others: Sequence[str], day: datetime | None) -> list[BrokenPackage]:
        """Those that lose the most come first, and one that breaks through another after it."""
        archives = [it for name in others if (it := newest_archive(name, day, self.tools))]
        torch = newest_archive("torch", day, self.tools)
        versions = {it.name: it.version for it in (*archives, torch) if it}
        broken = self._broken(archives, versions)
        newest = (newest_archive(it.name, None, self.tools) for it in broken)
        later = [it for it in newest if it and it.version != versions[it.name]]
        mended = self._mended(later, versions)
        broken = [replace(it, mended_in=mended.get(it.name, "")) for it in broken]
        return sorted(broken, key=lambda it: (_depth(it), bool(it.uses[0].through), it.name))

    def _mended(self, later: Sequence[Archive], versions: Mapping[str, str]) -> dict[str, str]:
        """Of these later releases, those that can be read and that nothing breaks."""
        moved = {it.name: it.version for it in later}
        kept = {name: it for name, it in self.readings.items() if name not in moved}
        today = Survey(self.package, self.previous, self.version, self.names, self.tools, kept)
        still = {it.name for it in today._broken(later, {**versions, **moved})}
        unknown = {*today.held_back, *today.unread}
        return {
            it.name: it.version for it in later if it.name not in still and str(it) not in unknown
        }

    def _broken(
        self, archives: Iterable[Archive], versions: Mapping[str, str]
    ) -> list[BrokenPackage]:
        """Scanning is slow, so it is for those that import the package or one that it broke."""
        waiting = {it: files for it in archives if (files := self._files_of(it))}
        while True:
            broken = broken_packages(list(self.readings.values()))
            tops = {module.partition(".")[0] for it in broken for module in it.modules}
            either = "|".join(map(re.escape, {PACKAGES[self.package].top_level, *tops}))
            imports = re.compile(rf"(from|import) ([\w.]+, ?)*({either})\b".encode())
            due = [it for it, files in waiting.items() if any(map(imports.search, files.values()))]
            if not due:
                return broken
            for archive in due:
                self.readings[archive.name] = self._read(archive, waiting.pop(archive), versions)

    def _files_of(self, archive: Archive) -> dict[str, bytes]:
        known = self.tools.release_of(archive.name, archive.version) if archive.wheel else None
        required = known.requires.get(self.package, "") if known else ""
        if not satisfies(required, self.version):
            self.held_back[str(archive)] = f"{self.package}{required}"
            return {}
        try:
            return python_files(archive, self.tools)
        except Unreachable:
            raise  # Our own fault must not be stored as a fact about the package.
        except Unfinished as error:
            self.unread[str(archive)] = error.message
            return {}

    def _read(
        self, archive: Archive, files: Mapping[str, bytes], versions: Mapping[str, str]
    ) -> Reading:
        self.tools.tell(f"{self.package} {self.version}: reading {archive}")
        stack = {**versions, "python": _PYTHON}
        after = Releases({**stack, self.package: self.version}, names=self.names)
        before = Releases({**stack, self.package: self.previous}, (), self.names, after)
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as folder:
            unpack(files, Path(folder))
            return read_package(archive.name, archive.version, scan(Path(folder)), before, after)


def _depth(package: BrokenPackage) -> int:
    """The nearer to the top an import fails, the more users meet it."""
    return package.modules[0].count(".") if package.modules else 99
