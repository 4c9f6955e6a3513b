"""torchmatrix merge."""

import argparse

from torchmatrix.cli.printing import print_run
from torchmatrix.cli.shared import tell
from torchmatrix.nightly import merge as merging
from torchmatrix.results.outcome import exit_code


def merge(arguments: argparse.Namespace) -> int:
    asked = merging.Merging(
        arguments.runs, arguments.out, arguments.plan, arguments.history, arguments.require_gpu
    )
    merged = merging.merge(asked, tell)
    print_run(merged, arguments.out, arguments.json)
    return exit_code(merged)
