"""What ships with torchmatrix, and the one place that says which knowledge is read.

The knowledge is the release index, the grid, the map and the notes of releases. A folder of it is
laid out as a checkout is. See docs/knowledge.md.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timezone
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.files import cache_folder

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds copies; an editable install uses the checkout's own.
_ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent.parent

# Raise it whenever an installed copy could no longer read some file of the knowledge.
FORMAT = 1
VARIABLE = "TORCHMATRIX_KNOWLEDGE"
INDEX_PATH = "src/torchmatrix/releases/data"
STAMP_PATH = "reports/knowledge.json"


@dataclass(frozen=True)
class Folder:
    """Where each part of one copy of the knowledge is."""

    root: Path

    @property
    def index(self) -> Path:
        return _PACKAGE / "releases" / "data" if self.root == _ROOT else self.root / INDEX_PATH

    @property
    def grid(self) -> Path:
        return self.root / "reports" / "grid"

    @property
    def map(self) -> Path:
        return self.root / "reports" / "published"

    @property
    def notes(self) -> Path:
        return self.root / "reports" / "releases"

    @property
    def previews(self) -> Path:
        return self.root / "reports" / "previews"

    @property
    def updated(self) -> str:
        """When a night last ran on it, in UTC. Empty if it does not say, or has another format."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            stamp = json.loads((self.root / STAMP_PATH).read_bytes())
            return str(stamp["updated"]) if stamp["format"] == FORMAT else ""
        return ""


def link_to_fetched() -> Path:
    """The link to the copy that was fetched last, if one was."""
    return cache_folder() / "knowledge" / "current"


def age() -> str:
    """How old the knowledge in use is, such as `from 2026-12-29, 3 days ago`."""
    try:
        then = date.fromisoformat(IN_USE.updated[:10])
    except ValueError:
        return "of an unknown date"
    days = (datetime.now(timezone.utc).date() - then).days
    return f"from {then}" + (f", {days} days ago" if days > 1 else "")


def how_to_update() -> str:
    """The sentence for an answer that is unknown because a release is newer than the knowledge."""
    return f"This copy's knowledge is {age()}; 'torchmatrix knowledge fetch' updates it."


def _in_use() -> Folder:
    if named := os.environ.get(VARIABLE):
        if not (folder := Folder(Path(named).resolve())).index.is_dir():
            raise InputError(f"{VARIABLE} names {named}, which has no {INDEX_PATH}")
        return folder
    # An upgrade of torchmatrix may bring newer knowledge than was fetched before it.
    fetched = Folder(Path(os.path.realpath(link_to_fetched())))
    return fetched if fetched.updated > SHIPPED.updated else SHIPPED


CASES = (_ROOT / "tests" / "cases").resolve()  # As the files of cases are.
MATRIX = _ROOT / "matrix.yaml"
WORKFLOW = _ROOT / ".github" / "workflows" / "matrix.yml"

SHIPPED = Folder(_ROOT)
IN_USE = _in_use()
INDEX = IN_USE.index
PUBLISHED_RUN = IN_USE.map / "run.json"
BOUNDARIES = IN_USE.map / "boundaries.json"
GRID = IN_USE.grid
NOTES = IN_USE.notes
