"""torchmatrix update-map."""

import argparse
from pathlib import Path

from torchmatrix import errors
from torchmatrix.cli.flags import add_install_options, add_measuring_options, add_out, add_stacks


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--matrix", type=Path, default="map.yaml", metavar="FILE", help="default: %(default)s")
    add("--map", type=Path, default="reports/published", metavar="DIR", help="default: %(default)s")
    add_stacks(parser)
    add_measuring_options(parser)
    add_out(parser, "reports")
    add_install_options(parser)


def main(arguments: argparse.Namespace) -> int:
    """Measure the cells that the map lacks, and say what was added and what was not."""
    from torchmatrix.cli.progress import terminal_progress
    from torchmatrix.cli.shared import tell
    from torchmatrix.nightly import update_map as map_update
    from torchmatrix.run.run_matrix import Options

    options = Options(
        matrix=arguments.matrix,
        stacks=arguments.stack,
        cases=arguments.cases,
        timeout=arguments.timeout,
        out=arguments.out,
        fresh=arguments.fresh,
    )
    with terminal_progress() as progress:
        tools = progress.toolbox(arguments)
        update = map_update.update_map(options, arguments.map, tools, progress)
    for why in update.left_out:
        tell(f"Not added: {why}")
    print(f"Added {update.added} {'cell' if update.added == 1 else 'cells'} to {arguments.map}.")
    print(map_update.describe_missing(update.missing) if update.missing else "The map is complete.")
    if update.has_surprises:
        return errors.FINDING
    return errors.COULD_NOT_TELL if update.left_out else errors.NOTHING_TO_ACT_ON
