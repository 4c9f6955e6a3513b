"""The grid: whether pairs of releases work together at all. See docs/grid.md.

It is stored as one file for each minor of torch, with one cell to a line.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from torchmatrix.catalogue import bundled
from torchmatrix.files import read_json
from torchmatrix.versions import minor, release
from torchmatrix_probe.run_files import write_whole

FORMAT = 1
Status = Literal["works", "partly", "broken", "uninstallable", "not run"]
Place = tuple[str, tuple[tuple[str, str], ...]]


class Cell(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the checks of one package did on exact versions."""

    # The package whose checks were run.
    subject: str
    # What is judged: torch, the subject, and for some subjects transformers.
    pins: dict[str, str]
    status: Status
    # When it was measured. Whatever is not pinned was the newest release on that day.
    date: str
    python: str = ""
    # What has to be added to `pip install` for the other packages to fit, such as `numpy<2`.
    extra_pins: tuple[str, ...] = ()
    # The Pythons that it is held to, such as `python<3.9`, if it fails on another that has wheels.
    python_pins: tuple[str, ...] = ()
    # What the checks need besides, such as accelerate for Trainer, at the versions that were used.
    beside: dict[str, str] = {}
    # By case id: the error at the root of the traceback, then the file that raised it in brackets.
    failures: dict[str, str] = {}
    # Why it is uninstallable or was not run, or that it was measured on conda-forge's builds.
    reason: str = ""
    # Whether it was measured in a fresh interpreter, and not in a fork.
    is_confirmed: bool = False
    # A digest of the requirements and the checks. When they change, the cell is measured again.
    key: str = ""

    @property
    def place(self) -> Place:
        return place_of(self.subject, self.pins)

    def agrees_with(self, other: "Cell") -> bool:
        """Whether both have the same status, and the same checks fail."""
        return (self.status, self.failures.keys()) == (other.status, other.failures.keys())


class _Column(msgspec.Struct):
    format: int
    cells: list[Cell]


def place_of(subject: str, pins: Mapping[str, str]) -> Place:
    """What tells a cell from every other."""
    return subject, tuple(sorted(pins.items()))


class Grid:
    def __init__(self, cells: Iterable[Cell] = ()) -> None:
        self._cells = {cell.place: cell for cell in cells}

    @property
    def cells(self) -> list[Cell]:
        return list(self._cells.values())

    def at(self, subject: str, pins: Mapping[str, str]) -> Cell | None:
        """The cell of exactly these versions, if it was measured."""
        return self._cells.get(place_of(subject, pins))

    def of(self, subject: str) -> list[Cell]:
        """The cells of one package, by torch and then by its own version, oldest first."""
        return sorted((cell for cell in self.cells if cell.subject == subject), key=_order)

    def add(self, cell: Cell) -> None:
        """Add a cell, in place of an earlier one of the same versions."""
        self._cells[cell.place] = cell


def read_grid(folder: Path) -> Grid:
    """Read a stored grid. A folder that does not exist holds an empty one."""
    files = sorted(folder.glob("torch-*.json"))
    return Grid(cell for file in files for cell in _read_column(file))


@cache
def bundled_grid() -> Grid:
    """The grid that ships with torchmatrix."""
    return read_grid(bundled.GRID)


def save_cell(cell: Cell, folder: Path) -> None:
    """Add a cell to the file of its torch's minor."""
    file = folder / f"torch-{minor(cell.pins['torch'])}.json"
    _write_column(Grid([*(_read_column(file) if file.exists() else ()), cell]).cells, file)


def remove_cells(places: Collection[Place], folder: Path) -> None:
    """Take these cells out of a stored grid."""
    for torch in {minor(dict(pins)["torch"]) for _, pins in places}:
        file = folder / f"torch-{torch}.json"
        _write_column([cell for cell in _read_column(file) if cell.place not in places], file)


def _write_column(cells: Iterable[Cell], file: Path) -> None:
    lines = b",\n".join(map(msgspec.json.encode, sorted(cells, key=_order)))
    write_whole(file, b'{"format":%d,"cells":[\n%s\n]}\n' % (FORMAT, lines))


def _read_column(file: Path) -> list[Cell]:
    return read_json(file, _Column, "a column of the grid", FORMAT).cells


def _order(cell: Cell) -> tuple[object, ...]:
    names = ("torch", cell.subject, "transformers")
    return cell.subject, *(release(name, cell.pins.get(name, "")) for name in names)
