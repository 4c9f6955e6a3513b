"""torchmatrix report, and torchmatrix publish."""

import argparse
import sys
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.cli.progress import console
from torchmatrix.report import publish as publishing
from torchmatrix.report.terminal import print_runs
from torchmatrix.results.model import Run
from torchmatrix.results.store import read_run
from torchmatrix_probe import run_files
from torchmatrix_probe.records import verdicts
from torchmatrix_probe.redaction import also_hide, without_secrets


def report(arguments: argparse.Namespace) -> int:
    latest = arguments.out if (arguments.out / run_files.LATEST).exists() else Path("reports")
    paths = [*arguments.runs, *[bundled.PUBLISHED_RUN] * arguments.bundled] or [latest]
    runs = list(map(_read, paths))
    page = publishing.report(runs, paths[0], arguments.out)
    print_runs(runs, console())
    print(f"Report: {page}")
    return 0


def publish(arguments: argparse.Namespace) -> int:
    run = _read(arguments.run)
    if arguments.out.resolve() == bundled.PUBLISHED_RUN.parent.resolve():
        from torchmatrix.nightly.update_map import check_is_complete  # It is slow to import.

        check_is_complete(run)
    page = publishing.publish(run, arguments.out)
    for stack in run.stacks:
        if error := next((cell for cell in stack.cases if cell.verdict == verdicts.ERROR), None):
            said = f"{stack.name} is published with an error, which is no verdict: {error.message}"
            print(without_secrets(said), file=sys.stderr)
    print(f"Published: {page}")
    return 0


def _read(path: Path) -> Run:
    run = read_run(path)
    for stack in run.stacks:  # A run from an older release may have recorded their secrets.
        also_hide(stack.variables)
    return run
