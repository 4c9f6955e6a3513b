"""The cache: folders that are filled once, shared between runs and safe from a kill.

Each entry has a marker file beside it. The marker proves that the entry is ours, says whether it
is complete, carries the time of its last use, and is locked for as long as a run uses it.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from torchmatrix.errors import Unfinished
from torchmatrix.files import cache_folder, digest
from torchmatrix.install.cache.locking import exclusively, lock
from torchmatrix.install.cache.seals import Seal

KINDS = (
    *("environments", "scratch", "wheels", "bytecode", "conda", "builds", "pythons", "tools"),
    *("layers", "shared"),
)
# Nothing may change these once they are filled. Wheels are checked as they are installed.
_SEALED = ("environments", "layers", "conda", "builds", "pythons", "tools")
_SUFFIX = ".torchmatrix"
_COMPLETE = b"complete\n"


@dataclass(frozen=True)
class Entry:
    path: Path

    @property
    def kind(self) -> str:
        return self.path.parent.name

    @property
    def marker(self) -> Path:
        return self.path.with_name(self.path.name + _SUFFIX)

    @property
    def _filling(self) -> Path:
        return self.path.with_name(self.path.name + _SUFFIX + "-lock")

    @property
    def _seal_file(self) -> Path:
        return self.path.with_name(self.path.name + _SUFFIX + "-seal")

    @property
    def is_complete(self) -> bool:
        with suppress(FileNotFoundError):
            return self.marker.read_bytes() == _COMPLETE and self.path.is_dir()
        return False

    @property
    def last_used(self) -> float:
        with suppress(FileNotFoundError):
            return self.marker.stat().st_mtime
        return 0.0

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep the entry from being evicted."""
        with suppress(OSError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self.path.parent, os.W_OK):
            raise Unfinished(
                f"the cache, {self.path.parent.parent}, cannot be written; "
                "set TORCHMATRIX_CACHE to a folder that can"
            )
        if os.path.lexists(self.path) and not self.marker.exists():
            raise Unfinished(f"{self.path} was not made by torchmatrix; move it out of the cache")
        while True:
            with self.marker.open("a+b") as marker:
                lock(marker.fileno(), shared=True)
                if os.fstat(marker.fileno()).st_nlink:  # Else it was evicted while we waited.
                    os.utime(self.marker)
                    yield
                    return

    def fill(self, make: Callable[[Path], object] = lambda path: None) -> Path:
        """Run `make` in the emptied folder, unless its work is there unchanged. Hold it first."""
        with exclusively(self._filling):
            is_sealed = self.kind in _SEALED
            if not self.is_complete or (is_sealed and not self._seal().holds()):
                self.mark_incomplete()
                self._seal_file.unlink(missing_ok=True)
                self.path.mkdir(exist_ok=True)
                for leftover in self.path.iterdir():
                    remove_tree(leftover)
                make(self.path)
                if is_sealed:  # An environment is linked again sooner than it is read.
                    self._seal().record(with_contents=self.kind not in ("environments", "layers"))
                self.marker.write_bytes(_COMPLETE)
        return self.path

    def _seal(self) -> Seal:
        return Seal.of_folder(self._seal_file, self.path)

    def mark_incomplete(self) -> None:
        """Have the next `fill` make it again."""
        self.marker.write_bytes(b"")

    def remove(self) -> bool:
        """Delete it. False when a run is using it."""
        with suppress(BlockingIOError, FileNotFoundError), self.marker.open("r+b") as marker:
            lock(marker.fileno(), wait=False)
            if os.fstat(marker.fileno()).st_nlink:
                marker.truncate()
                remove_tree(self.path)
                self._filling.unlink(missing_ok=True)
                self._seal_file.unlink(missing_ok=True)
                self.marker.unlink()
                return True
        return False


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def of_this_user(cls) -> "Cache":
        """The cache in TORCHMATRIX_CACHE, or else in the platform's cache folder."""
        return cls(cache_folder())

    def entry(self, kind: str, name: str) -> Entry:
        """The entry with this name, whether or not it exists yet."""
        return Entry(self.root / kind / name)

    def names_from(self, *index_keys: str) -> Path:
        """The folder of the names that were read from a project's indexes, or from the user's."""
        return self.entry("shared", "names").path / digest(*index_keys)

    def entries(self) -> list[Entry]:
        """Every entry, least recently used first."""
        found = [
            Entry(marker.with_name(marker.name.removesuffix(_SUFFIX)))
            for kind in KINDS
            for marker in (self.root / kind).glob(f"?*{_SUFFIX}")
            if marker.is_file() and marker.stat().st_size in (0, len(_COMPLETE))
        ]
        return sorted(found, key=lambda entry: entry.last_used)

    @contextmanager
    def shared(self, name: str) -> Iterator[Path]:
        """Hold a folder that many runs add to, and that is evicted only as a whole."""
        entry = self.entry("shared", name)
        with entry.held():
            yield entry.fill()


def remove_tree(path: Path) -> None:
    """Delete a file, a link or a folder, if it exists."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.exists():
        for folder, children, _ in os.walk(path):  # A build may leave read-only folders.
            for child in (Path(folder, name) for name in children):
                if not child.is_symlink() and not os.access(child, os.R_OK | os.W_OK | os.X_OK):
                    child.chmod(0o700)
        shutil.rmtree(path)
