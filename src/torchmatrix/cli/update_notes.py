"""torchmatrix update-notes."""

import argparse
from pathlib import Path

from torchmatrix import errors
from torchmatrix.cli.flags import count


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    purpose = "such as torch==2.16.0 or torch (default: every release that has notes)"
    add("releases", nargs="*", metavar="PIN|PACKAGE", help=purpose)
    purpose = "for a package, how many of its last minor releases (default: %(default)s)"
    add("--minors", type=count, default=1, metavar="N", help=purpose)
    purpose = "read no source again; only take the cells from the grid as it is now"
    add("--cells-only", action="store_true", help=purpose)
    for name, folder in (("grid", "reports/grid"), ("notes", "reports/releases")):
        add(f"--{name}", type=Path, default=folder, metavar="DIR", help="default: %(default)s")


def main(arguments: argparse.Namespace) -> int:
    """Write what each of these releases breaks, and print its headline."""
    from torchmatrix.cli.shared import toolbox
    from torchmatrix.news.write_notes import releases_named, with_new_cells, write_notes
    from torchmatrix.releases.names import bundled_names
    from torchmatrix.report.release_notes import outline_of
    from torchmatrix.results.grid import read_grid
    from torchmatrix.results.release_notes import read_notes

    folder, grid, names = arguments.notes, read_grid(arguments.grid), bundled_names()
    if not grid.cells:
        raise errors.InputError(
            f"{arguments.grid} has no grid; run this in a clone, or give --grid"
        )
    stored = {(it.package, it.version): it for it in read_notes(folder)}
    named = [
        it for word in arguments.releases for it in releases_named(word, arguments.minors, names)
    ]
    if not (named or stored):
        raise errors.InputError(f"{folder} has no notes yet; name a release, such as torch==2.16.0")
    tools = toolbox(arguments)
    for pair in named or stored:
        if arguments.cells_only and pair in stored:
            notes = with_new_cells(stored[pair], grid, folder)
        else:
            notes = write_notes(*pair, folder=folder, names=names, grid=grid, tools=tools)
        print(outline_of(notes).headline, flush=True)
    return errors.NOTHING_TO_ACT_ON
