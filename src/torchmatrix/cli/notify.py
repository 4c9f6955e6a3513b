"""torchmatrix notify."""

import argparse
import os
from pathlib import Path

from torchmatrix.cli.flags import add_history
from torchmatrix.errors import COULD_NOT_TELL, NOTHING_TO_ACT_ON


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", type=Path, default=Path("reports"), metavar="RUN")
    add_history(parser)


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.nightly.github_issue import notify

    outcome = notify(arguments.run, arguments.history, os.environ)
    print(outcome.done)
    return NOTHING_TO_ACT_ON if outcome.found_a_run else COULD_NOT_TELL
