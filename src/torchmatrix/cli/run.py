"""torchmatrix run."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from torchmatrix.cli.flags import add_json, add_matrix, add_run_options, add_stacks, shard

if TYPE_CHECKING:
    from torchmatrix.results.model import Run


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_matrix(parser)
    add = parser.add_argument
    add("--python", metavar="PATH", help="an existing interpreter, in place of the stacks")
    add_stacks(parser)
    add_run_options(parser)
    add("--shard", type=shard, metavar="I/N", help="only this share of the stacks")
    add("--plan", type=Path, metavar="FILE", help="the shard's stacks and locks, from 'plan'")
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.results.outcome import exit_code

    return exit_code(run_and_print(arguments))


def run_and_print(arguments: argparse.Namespace, run_id: str | None = None) -> Run:
    """Run the matrix as the flags say, and print the summary. nox's sessions call this too."""
    from torchmatrix.cli.printing import print_run
    from torchmatrix.cli.progress import terminal_progress
    from torchmatrix.results.lost_coverage import prune
    from torchmatrix.run.run_matrix import Options, run_matrix

    options = Options(
        matrix=arguments.matrix,
        python=arguments.python,
        stacks=arguments.stack,
        expression=arguments.expression,
        case_ids=arguments.case,
        cases=arguments.cases,
        timeout=arguments.timeout,
        out=arguments.out,
        run_id=run_id,
        jobs=arguments.jobs,
        fresh=arguments.fresh,
        all_cases=arguments.all_cases,
        fork=not arguments.no_fork,
        # A nox session has neither.
        shard=getattr(arguments, "shard", None) or "",
        plan=getattr(arguments, "plan", None),
    )
    with terminal_progress(verbose=arguments.verbose) as progress:
        measured = run_matrix(options, progress.toolbox(arguments), progress)
        if deleted := prune(options.out):
            progress.say(deleted)
    print_run(measured, options.out, arguments.json, list_stacks=False)
    return measured
