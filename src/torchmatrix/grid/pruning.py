"""Which cells a new release has made needless, so that the grid does not grow with every patch."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from torchmatrix.grid.subjects import Subjects
from torchmatrix.results.grid import Cell, Grid, Place
from torchmatrix.versions import minor, release

# Of a package whose newest release only is measured.
_MINORS_KEPT = 3


def superseded(grid: Grid, added: Collection[Place], subjects: Subjects) -> set[Place]:
    """The cells that those just added replace. No answer gets better by their going."""
    # A line is the cells that differ only in the version of one package.
    lines: dict[tuple[str, str, object], list[Cell]] = defaultdict(list)
    for cell in grid.cells:
        for name in cell.pins:
            others = tuple(pin for pin in sorted(cell.pins.items()) if pin[0] != name)
            lines[name, cell.subject, others].append(cell)
    needless: set[Place] = set()
    for (name, subject, _), line in lines.items():
        line.sort(key=lambda cell: release(name, cell.pins[name]))
        if all(cell.place not in added for cell in line):
            continue
        needless.update(_earlier_patches(line, name, added))
        if name == subject and not subjects.all[name].since:
            kept = list(dict.fromkeys(minor(cell.pins[name]) for cell in line))[-_MINORS_KEPT:]
            needless.update(cell.place for cell in line if minor(cell.pins[name]) not in kept)
    return needless


def _earlier_patches(line: Sequence[Cell], name: str, added: Collection[Place]) -> Iterator[Place]:
    """A patch is judged by the next one up, so it can go if that agrees and it is at no edge.

    The patch just before a new one stays, since the notes of a release compare the two.
    """
    for at, cell in enumerate(line[:-2]):
        later, around = line[at + 2], line[max(at - 1, 0) : at + 2]
        is_a_patch = minor(later.pins[name]) == minor(cell.pins[name])
        is_alike = all(it.agrees_with(cell) and it.extra_pins == cell.extra_pins for it in around)
        if is_a_patch and is_alike and later.place in added:
            yield cell.place
