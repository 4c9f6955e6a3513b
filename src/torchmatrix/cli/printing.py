"""The end of a command that made a run."""

import sys
from pathlib import Path

from torchmatrix.cli.progress import console
from torchmatrix.report.html import PAGE
from torchmatrix.report.terminal import plain, print_runs
from torchmatrix.results.layout import lay_out
from torchmatrix.results.model import Run


def print_run(run: Run, out: Path, as_json: bool, *, list_stacks: bool = True) -> None:
    """Print the run's summary. With `as_json` that goes to stderr, and the run to stdout."""
    shown_on = console(stderr=as_json)
    shown_on.print()
    print_runs([run], shown_on, list_stacks=list_stacks)
    shown_on.print(plain(f"Report: {out / PAGE}"), soft_wrap=True)
    if as_json:
        sys.stdout.buffer.writelines(lay_out(run))
        sys.stdout.flush()
