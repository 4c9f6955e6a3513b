"""torchmatrix report."""

import argparse
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.cli.flags import add_out
from torchmatrix.cli.progress import console
from torchmatrix.report import publish as publishing
from torchmatrix.report.terminal import print_runs
from torchmatrix.results.model import Run
from torchmatrix.results.store import read_run
from torchmatrix_probe import run_files
from torchmatrix_probe.redaction import also_hide


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="default: the latest")
    parser.add_argument("--bundled", action="store_true", help="the map that ships with it")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every verdict")
    add_out(parser, "reports")


def main(arguments: argparse.Namespace) -> int:
    """Write the page and the exports for stored runs, and print their summary."""
    latest = arguments.out if (arguments.out / run_files.LATEST).exists() else Path("reports")
    paths = [*arguments.runs, *[bundled.PUBLISHED_RUN] * arguments.bundled] or [latest]
    runs = list(map(read_hiding_secrets, paths))
    page = publishing.report(runs, paths[0], arguments.out)
    print_runs(runs, console(), whole_table=arguments.verbose)
    print(f"Report: {page}")
    return 0


def read_hiding_secrets(path: Path) -> Run:
    """Read a run, and keep the secrets among its stacks' variables out of all output."""
    run = read_run(path)
    for stack in run.stacks:  # A run from the first release may hold their secrets.
        also_hide(stack.variables)
    return run
