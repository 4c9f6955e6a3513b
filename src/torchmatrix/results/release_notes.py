"""What one release breaks, as it is stored: a file for each release. See docs/releases.md."""

import re
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from torchmatrix.errors import InputError, Unfinished
from torchmatrix.files import read_json
from torchmatrix.results.grid import Status
from torchmatrix.versions import is_same, release
from torchmatrix_probe.run_files import write_whole

FORMAT = 1
_MOST_OFFERED = 6


class _Record(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class FailingUse(_Record, frozen=True):
    """A line of a package that the index shows to work before the release, and to fail on it."""

    file: str
    line: int
    message: str
    # Otherwise it is in a function or under an `if`, and fails only when it is reached.
    runs_on_import: bool = False
    # The package whose own break this line only meets.
    through: str = ""


class Measurement(_Record, frozen=True):
    """A cell of the grid on the release, beside the same cell before it."""

    subject: str
    pins: dict[str, str]
    status: Status
    # None when it was not measured before.
    was: Status | None = None
    error: str = ""

    @property
    def is_worse(self) -> bool:
        """Whether it worked, wholly or partly, and now does less."""
        if self.was == "partly":
            return self.status in ("broken", "uninstallable")
        return self.was == "works" and self.status != "works"


class BrokenPackage(_Record, frozen=True):
    """A release of a surrounding package that uses what went."""

    name: str
    version: str
    # What stops the most first.
    uses: tuple[FailingUse, ...]
    # Its modules that no longer import, without those inside one that is listed.
    modules: tuple[str, ...] = ()
    # Its newest release when the notes were written, if that has no such use.
    mended_in: str = ""


class Removal(_Record, frozen=True):
    """A name that is gone, or a keyword, which is written `function(keyword=)`."""

    name: str
    moved_to: str = ""
    # Whether that is the same definition at a new address, rather than a replacement.
    is_only_moved: bool = False


class NewDefault(_Record, frozen=True):
    """A parameter whose default changed. Both values are as the source writes them."""

    function: str
    parameter: str
    was: str
    now: str


class Notes(_Record, frozen=True):
    """What a release breaks that worked on the one before it."""

    format: int
    package: str
    version: str
    previous: str
    # The day of the release, and the day on which these notes last changed.
    date: str
    updated: str
    broken: tuple[BrokenPackage, ...] = ()
    # Every cell that got worse, and those of the broken packages, whatever they show.
    cells: tuple[Measurement, ...] = ()
    # How many cells were run on both releases, and how many fail that were not run before.
    compared: int = 0
    failing_without_a_past: int = 0
    removed: tuple[Removal, ...] = ()
    # Private names, and those deep inside the package.
    obscure: tuple[Removal, ...] = ()
    defaults: tuple[NewDefault, ...] = ()
    # By package, the release whose source was read.
    read: dict[str, str] = {}
    # By release, such as `peft 0.5.0`: its requirement that rules this out, or why it is unread.
    held_back: dict[str, str] = {}
    unread: dict[str, str] = {}

    @property
    def release(self) -> str:
        """The package and its version."""
        return f"{self.package} {self.version}"


def read_notes(folder: Path) -> list[Notes]:
    """The stored notes, newest first. A folder that does not exist holds none."""
    every = [_read(file) for file in folder.glob("*-*.json")]
    return sorted(
        every, key=lambda it: (it.date, it.package, release(it.package, it.version)), reverse=True
    )


def notes_named(word: str, folder: Path) -> Notes:
    """The notes of `torch==2.16.1`, of `torch==2.16` for 2.16.0, or of the newest `torch`."""
    if not (found := re.fullmatch(r"([A-Za-z][\w-]*)(?:==(\d[\w.+]*))?", word)):
        raise InputError(f"'{word}' is not a release such as torch==2.16")
    package, version, every = canonicalize_name(found[1]), found[2], read_notes(folder)
    own = [it for it in every if it.package == package]
    for notes in (it for it in own if not version or is_same(package, it.version, version)):
        return notes
    others = ", ".join(it.release for it in (own or every)[:_MOST_OFFERED])
    offer = f"; the newest notes are for {others}" if others else ""
    raise Unfinished(f"there are no notes for {word}{offer}")


def earlier_notes(package: str, version: str, folder: Path) -> Notes | None:
    """The stored notes of one release, if it has any."""
    file = _file_of(package, version, folder)
    return _read(file) if file.exists() else None


def save_notes(notes: Notes, folder: Path) -> None:
    """Write a release's file, with each field on a line of its own."""
    fields = msgspec.to_builtins(notes).items()
    lines = (b'"%s":%s' % (name.encode(), msgspec.json.encode(value)) for name, value in fields)
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(_file_of(notes.package, notes.version, folder), b"{%s}\n" % b",\n".join(lines))


def _file_of(package: str, version: str, folder: Path) -> Path:
    return folder / f"{package}-{version}.json"


def _read(file: Path) -> Notes:
    return read_json(file, Notes, "the notes of a release", FORMAT)
