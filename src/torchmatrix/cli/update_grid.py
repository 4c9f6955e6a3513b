"""torchmatrix update-grid."""

import argparse
from collections import Counter
from pathlib import Path

from torchmatrix import errors
from torchmatrix.cli.flags import add_install_options, count, shard


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("packages", nargs="*", metavar="PACKAGE", help="only these, such as transformers")
    add("--grid", type=Path, default="reports/grid", metavar="DIR", help="default: %(default)s")
    add_grid_options(parser, recheck=0)
    add("--shard", type=shard, default="1/1", metavar="I/N", help="every Nth minor of torch")
    add("-j", "--jobs", type=count, metavar="N", help="cells at once (default: cores, up to 8)")
    add_install_options(parser)


def add_grid_options(parser: argparse.ArgumentParser, recheck: int) -> None:
    """Add --checks, --only and --recheck, with this default."""
    add = parser.add_argument
    add("--checks", type=Path, default="tests/grid", metavar="DIR", help="default: %(default)s")
    purpose = "measure only these releases, such as 'torch>=2.6'"
    add("--only", type=_range, action="append", default=[], metavar="PIN", help=purpose)
    purpose = "also measure this many old cells again (default: %(default)s)"
    add("--recheck", type=_count_or_zero, default=recheck, metavar="N", help=purpose)


def main(arguments: argparse.Namespace) -> int:
    """Measure the cells that the grid lacks, and say what was added and what was not."""
    from torchmatrix.cli.shared import toolbox
    from torchmatrix.grid.update_grid import Options, update_grid

    number, shards = arguments.shard.rpartition(":")[2].split("/")
    options = Options(
        folder=arguments.grid,
        checks=arguments.checks,
        subjects=arguments.packages,
        within=arguments.only,
        shard=(int(number), int(shards)),
        jobs=arguments.jobs,
        recheck=arguments.recheck,
    )
    update = update_grid(options, toolbox(arguments))
    statuses = Counter({cell.place: cell.status for cell in update.added}.values())
    counts = ", ".join(f"{number} {status}" for status, number in statuses.most_common())
    print(f"Added to {arguments.grid}: {counts}." if counts else "Nothing was added to the grid.")
    if update.left_out:
        print(f"{len(update.left_out)} could not be measured; run the command again for those.")
    return errors.COULD_NOT_TELL if update.left_out else errors.NOTHING_TO_ACT_ON


def _count_or_zero(text: str) -> int:
    return 0 if text == "0" else count(text)


def _range(text: str) -> tuple[str, str]:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    try:
        pin = Requirement(text)
    except InvalidRequirement:
        raise argparse.ArgumentTypeError(f"'{text}' is not a pin such as 'torch>=2.6'") from None
    return canonicalize_name(pin.name), str(pin.specifier)
