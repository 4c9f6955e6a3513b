"""torchmatrix night."""

import argparse
import os
from pathlib import Path

from torchmatrix import errors
from torchmatrix.cli.flags import add_install_options, add_out, seconds
from torchmatrix.cli.update_grid import add_grid_options


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("packages", nargs="*", metavar="PACKAGE", help="index and measure only these")
    add_grid_options(parser, recheck=40)
    purpose = "the checkout to update, or a copy of its knowledge (default: this folder)"
    add("--knowledge", type=Path, default=".", metavar="DIR", help=purpose)
    add("--matrix", type=Path, default="map.yaml", metavar="FILE", help="default: %(default)s")
    add("--cases", type=Path, metavar="DIR", help="your own cases, in place of the catalogue")
    add("--no-map", action="store_true", help="do not run the catalogue")
    add("--resume", action="store_true", help="start from the pull request that is not yet merged")
    purpose = "stop measuring after this long, and publish what there is (default: 18000)"
    add("--time-limit", type=seconds, default=18000, metavar="SECONDS", help=purpose)
    add_out(parser, "reports/night")
    add_install_options(parser)


def main(arguments: argparse.Namespace) -> int:
    """Bring the knowledge up to date, and say what changed and what is left."""
    root = arguments.knowledge.resolve()
    if not (root / "src/torchmatrix/releases/data").is_dir():
        raise errors.InputError(f"{root} has no release index; run this in a checkout")
    if arguments.offline:
        raise errors.InputError("a night asks the index what is new, so it cannot be --offline")
    # Before the imports, so that every reader goes by the knowledge that is being updated.
    os.environ["TORCHMATRIX_KNOWLEDGE"] = str(root)
    from torchmatrix.catalogue import bundled
    from torchmatrix.cli.progress import terminal_progress
    from torchmatrix.cli.shared import tell
    from torchmatrix.nightly.night import Options, run_night
    from torchmatrix.nightly.pull_request import BRANCH, resume
    from torchmatrix.run import run_matrix

    assert bundled.IN_USE.root == root, "a night needs a process of its own"
    if arguments.resume and resume(root):
        tell(f"starting from the results on the branch {BRANCH}")
    run = run_matrix.Options(arguments.matrix, cases=arguments.cases, out=arguments.out / "run")
    options = Options(
        knowledge=bundled.IN_USE,
        checks=arguments.checks,
        run=None if arguments.no_map else run,
        out=arguments.out,
        seconds=arguments.time_limit,
        packages=arguments.packages,
        within=arguments.only,
        recheck=arguments.recheck,
    )
    with terminal_progress() as progress:
        night = run_night(options, progress.toolbox(arguments), progress)
    print(night.summary, end="")
    if night.has_findings:
        return errors.FINDING
    return errors.COULD_NOT_TELL if night.left_out else errors.NOTHING_TO_ACT_ON
