"""torchmatrix publish."""

import argparse
import sys
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.cli.flags import add_out
from torchmatrix.cli.report import read_hiding_secrets
from torchmatrix.report import publish as publishing
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.redaction import without_secrets


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", type=Path, default=Path("reports"), metavar="RUN")
    add_out(parser, "reports/published")


def main(arguments: argparse.Namespace) -> int:
    """Publish a run into a folder, and name the stacks that had an error."""
    run = read_hiding_secrets(arguments.run)
    if arguments.out.resolve() == bundled.SHIPPED.map.resolve():
        from torchmatrix.nightly.update_map import check_is_complete  # It is slow to import.

        check_is_complete(run)
    page = publishing.publish(run, arguments.out)
    for stack in run.stacks:
        if error := next((cell for cell in stack.cases if cell.verdict == verdicts.ERROR), None):
            said = f"{stack.name} is published with an error: {error.message}"
            print(without_secrets(said), file=sys.stderr)
    print(f"Published: {page}")
    return 0
