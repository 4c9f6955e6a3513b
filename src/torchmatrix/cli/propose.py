"""torchmatrix propose."""

import argparse
import os
from pathlib import Path

from torchmatrix import errors
from torchmatrix.cli.flags import add_out


def add_flags(parser: argparse.ArgumentParser) -> None:
    default, purpose = "reports/night/knowledge.zip", "a night's archive (default: %(default)s)"
    parser.add_argument("archive", nargs="?", type=Path, default=default, help=purpose)
    add_out(parser, "reports/site")


def main(arguments: argparse.Namespace) -> int:
    """Write the site from a night's archive, and open or update the pull request."""
    from torchmatrix.nightly.pull_request import propose

    print(propose(arguments.archive, arguments.out, os.environ))
    return errors.NOTHING_TO_ACT_ON
