"""torchmatrix merge."""

import argparse
from pathlib import Path

from torchmatrix.cli.flags import add_history, add_json, add_out, add_require_gpu


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="a run, or a folder of runs' folders")
    add("--plan", type=Path, metavar="FILE", help="expect this plan's shards, and no other run")
    add_require_gpu(parser)
    add_history(parser)
    add_out(parser, "reports")
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.cli.printing import print_run
    from torchmatrix.cli.shared import tell
    from torchmatrix.nightly.merge import MergeOptions, merge
    from torchmatrix.results.outcome import exit_code

    options = MergeOptions(
        runs=arguments.runs,
        out=arguments.out,
        plan=arguments.plan,
        history=arguments.history,
        require_gpu=arguments.require_gpu,
    )
    merged = merge(options, tell)
    print_run(merged, arguments.out, arguments.json)
    return exit_code(merged)
