"""torchmatrix submit."""

import argparse
import re
from functools import partial
from pathlib import Path

from torchmatrix.cli.flags import (
    add_install_options,
    add_measuring_options,
    add_out,
    add_require_gpu,
    count,
)
from torchmatrix.cli.plan import add_planning_flags, make_plan, plan_lines
from torchmatrix.cli.printing import print_run
from torchmatrix.errors import Unfinished
from torchmatrix.install.planning import default_matrix
from torchmatrix.matrix.matrix import read_matrix
from torchmatrix.nightly import slurm
from torchmatrix.nightly.merge import check_the_folder
from torchmatrix.results.merging import is_merged
from torchmatrix.results.outcome import exit_code
from torchmatrix.results.plan_file import write_plan
from torchmatrix.results.store import read_run
from torchmatrix.run.run_matrix import Options, describe_job
from torchmatrix_probe import run_files


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_planning_flags(parser)
    add("--gpus", type=_gpus, metavar="[TYPE:]N", help="for each shard (default: 1)")
    add("--cpus", type=count, metavar="N", help="for each shard (default: 4)")
    add("--mem", metavar="SIZE", help="for each shard (default: 16G)")
    add("--time", default="4:00:00", metavar="TIME", help="for each shard (default: 4:00:00)")
    add("--partition", metavar="NAME")
    add("--merge-partition", metavar="NAME", help="default: the shards'")
    purpose = "such as --sbatch=--account=vision; the merge gets those that are not about GPUs"
    add("--sbatch", action="append", default=[], metavar="OPTION", help=purpose)
    add("--merge-sbatch", action="append", default=[], metavar="OPTION", help="for the merge alone")
    add("--wait", action="store_true", help="wait for the merge, and exit as it does")
    add_require_gpu(parser)
    add("-k", dest="expression", default="", metavar="EXPR", help="select cases by id")
    add_measuring_options(parser)
    add_install_options(parser)
    add_out(parser, "reports")


def main(arguments: argparse.Namespace) -> int:
    slurm.check_for_slurm(arguments.out)
    request = slurm.Resources(
        gpus=arguments.gpus,
        cpus=arguments.cpus,
        mem=arguments.mem,
        time=arguments.time,
        partition=arguments.partition,
        merge_partition=arguments.merge_partition,
        options=arguments.sbatch,
        merge_options=arguments.merge_sbatch,
    )
    _check_the_selection(arguments)
    check_the_folder(arguments.out)
    plan = make_plan(arguments)
    folder = arguments.out.resolve() / "slurm" / plan.id
    print("\n".join(plan_lines(plan, write_plan(plan, folder))), flush=True)
    merging = [f"--out={arguments.out.resolve()}", *["--require-gpu"] * arguments.require_gpu]
    submission = slurm.Submission(folder, len(plan.shards), request, _for_run(arguments), merging)
    slurm.submit(submission, arguments.wait, partial(print, flush=True))
    return _outcome(arguments.out, plan.id, submission) if arguments.wait else 0


def _check_the_selection(arguments: argparse.Namespace) -> None:
    """A mistake is better told now than after hours in the queue."""
    project = read_matrix(arguments.matrix or default_matrix()).project
    describe_job(Options(expression=arguments.expression, cases=arguments.cases), project)


def _for_run(arguments: argparse.Namespace) -> list[str]:
    values = {
        "--matrix": arguments.matrix,
        "--cases": arguments.cases,
        "--timeout": arguments.timeout,
        "--disk-budget": arguments.disk_budget and f"{arguments.disk_budget / 1e6:f}MB",
        "-k": arguments.expression,
    }
    flags = {"--fresh": arguments.fresh, "--offline": arguments.offline}
    return [
        *(f"{name}={value}" for name, value in values.items() if value),
        *filter(flags.get, flags),
    ]


def _outcome(out: Path, plan_id: str, submission: slurm.Submission) -> int:
    """From the run itself: sbatch gives 1 for a job that was killed, as we do for a finding."""
    run = read_run(out) if (out / run_files.LATEST).exists() else None
    if not (run and is_merged(run) and [each.id for each in run.shardings] == [plan_id]):
        raise Unfinished(f"the merge left no run in {out}; see {submission.merge_log}")
    print_run(run, out, as_json=False)
    return exit_code(run)


def _gpus(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+:)?[0-9]{1,3}", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of GPUs, such as 2 or a100:2")
    return text
