"""Work out what a release breaks, and store it. No record of the catalogue is read."""

from collections.abc import Collection
from datetime import date
from itertools import groupby
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchmatrix.errors import InputError, suggestion
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.news.changed_cells import measurements
from torchmatrix.news.changed_names import ChangedNames
from torchmatrix.news.survey import Survey
from torchmatrix.releases.names import NameIndex
from torchmatrix.releases.names.packages import PACKAGES
from torchmatrix.results.grid import Grid
from torchmatrix.results.release_notes import (
    FORMAT,
    Notes,
    earlier_notes,
    save_notes,
)
from torchmatrix.versions import is_same, minor

PACKAGES_WITH_NOTES = ("torch", "torchvision", "transformers")


def write_notes(
    package: str,
    version: str,
    *,
    folder: Path,
    names: NameIndex,
    grid: Grid,
    tools: Toolbox,
    subjects: Collection[str] = (),
) -> Notes:
    """Compare a release with the indexed one before it, and write its file in `folder`.

    The surrounding packages are `subjects`, or else all that the grid has, as they were on the day
    of the release.
    """
    previous, version = _pair(package, version, names)
    files = [it for it in tools.index.files(package) if it.version.public == version]
    released = min((it.uploaded for it in files if it.uploaded), default=None)
    others = sorted(set(subjects or (cell.subject for cell in grid.cells)) - {package})
    survey = Survey(package, previous, version, names, tools)
    broken = survey.broken_among(others, released)
    changed = ChangedNames(package, previous, version, names)
    removed, obscure = changed.removed()
    earlier, today = earlier_notes(package, version, folder), date.today().isoformat()
    notes = Notes(
        FORMAT,
        package,
        version,
        previous,
        date=released.date().isoformat() if released else earlier.date if earlier else today,
        updated=today,
        broken=tuple(broken),
        removed=tuple(removed),
        obscure=tuple(obscure),
        defaults=tuple(changed.defaults()),
        read={name: it.version for name, it in survey.readings.items()},
        held_back=survey.held_back,
        unread=survey.unread,
    )
    return with_new_cells(notes, grid, folder)


def with_new_cells(notes: Notes, grid: Grid, folder: Path) -> Notes:
    """Give the notes this grid's cells, and store them. Unchanged notes keep their date."""
    cells = measurements(notes.package, notes.previous, notes.version, grid)
    named = {(it.name, each) for it in notes.broken for each in (it.version, it.mended_in)}
    notes = replace(
        notes,
        updated=date.today().isoformat(),
        cells=tuple(
            it for it in cells if it.is_worse or (it.subject, it.pins[it.subject]) in named
        ),
        compared=sum(it.was is not None for it in cells),
        failing_without_a_past=sum(not it.was and it.status == "broken" for it in cells),
    )
    earlier = earlier_notes(notes.package, notes.version, folder)
    if earlier and replace(notes, updated=earlier.updated) == earlier:
        return earlier
    save_notes(notes, folder)
    return notes


def releases_named(word: str, minors: int, names: NameIndex) -> list[tuple[str, str]]:
    """The release of `torch==2.16.0`, or for `torch` the first release of its last minors."""
    name, is_a_pin, version = word.partition("==")
    package = str(canonicalize_name(name))
    if package not in PACKAGES:
        raise InputError(f"'{name}' is not an indexed package; {suggestion(package, PACKAGES)}")
    if is_a_pin:
        return [(package, _pair(package, version, names)[1])]
    firsts = [next(same) for _, same in groupby(names.releases(package), minor)]
    return [(package, it) for it in firsts[1:][-minors:]]


def _pair(package: str, version: str, names: NameIndex) -> tuple[str, str]:
    """The final release before this one, and this one as the index spells it."""
    indexed = names.releases(package) if package in PACKAGES else []
    at = next((at for at, it in enumerate(indexed) if is_same(package, it, version)), None)
    if at is None:
        raise InputError(
            f"the index of names lacks {package} {version}; update-index adds releases"
        )
    earlier = [it for it in indexed[:at] if not Version(it).is_prerelease]
    if not earlier:
        raise InputError(f"the index of names has no release of {package} before {version}")
    return earlier[-1], indexed[at]
