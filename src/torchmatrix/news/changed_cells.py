"""The cells of the grid on a release, each beside the same cell on the release before."""

from packaging.version import Version

from torchmatrix.results.grid import Cell, Grid, Place, place_of
from torchmatrix.results.release_notes import Measurement
from torchmatrix.versions import minor, release


def measurements(package: str, previous: str, version: str, grid: Grid) -> list[Measurement]:
    """The grid mostly holds a minor's last patch, so that answers for the minor's first release."""
    starts_a_minor = minor(previous) != minor(version)
    before: dict[Place, Cell] = {}
    after: dict[Place, Cell] = {}
    cells = [it for it in grid.cells if package in it.pins and it.status != "not run"]
    for cell in sorted(cells, key=lambda it: Version(it.pins[package])):
        pin = cell.pins[package]
        others = place_of(cell.subject, {**cell.pins, package: ""})
        if Version(pin) < Version(version):
            if minor(pin) == minor(previous):
                before[others] = cell
        elif pin == version or (starts_a_minor and minor(pin) == minor(version)):
            after.setdefault(others, cell)
    found = [
        Measurement(
            cell.subject,
            cell.pins,
            cell.status,
            before[others].status if others in before else None,
            next(iter(cell.failures.values()), "" if cell.status == "works" else cell.reason),
        )
        for others, cell in after.items()
    ]
    return sorted(found, key=lambda it: (it.subject, [release(*pin) for pin in it.pins.items()]))
