"""torchmatrix run."""

import argparse

from torchmatrix.cli.printing import print_run
from torchmatrix.cli.progress import terminal_progress
from torchmatrix.cli.shared import toolbox
from torchmatrix.results.history import prune
from torchmatrix.results.model import Run
from torchmatrix.results.outcome import exit_code
from torchmatrix.run.run_matrix import Options, run_matrix


def run(arguments: argparse.Namespace) -> int:
    return exit_code(run_and_print(arguments))


def run_and_print(arguments: argparse.Namespace, run_id: str | None = None) -> Run:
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
        fork=not arguments.no_fork,
        # A nox session has neither.
        shard=getattr(arguments, "shard", None) or "",
        plan=getattr(arguments, "plan", None),
    )
    with terminal_progress() as progress:
        measured = run_matrix(options, toolbox(arguments, progress.tell), progress)
        if deleted := prune(options.out):
            progress.say(deleted)
    print_run(measured, options.out, arguments.json)
    return measured
