"""torchmatrix report, and torchmatrix publish."""

import argparse
from pathlib import Path

from torchmatrix import bundled
from torchmatrix.cli.progress import console
from torchmatrix.reports.public import secret_free
from torchmatrix.reports.terminal import print_runs
from torchmatrix.runs.store import read_run
from torchmatrix.workflows import publish as publishing
from torchmatrix_probe import run_files


def report(arguments: argparse.Namespace) -> int:
    latest = arguments.out if (arguments.out / run_files.LATEST).exists() else Path("reports")
    paths = [*arguments.runs, *[bundled.PUBLISHED_RUN] * arguments.bundled] or [latest]
    runs = [secret_free(read_run(path)) for path in paths]
    page = publishing.report(runs, paths[0], arguments.out)
    print_runs(runs, console())
    print(f"Report: {page}")
    return 0


def publish(arguments: argparse.Namespace) -> int:
    print(f"Published: {publishing.publish(read_run(arguments.run), arguments.out)}")
    return 0
