"""torchmatrix submit."""

import argparse
import re
from functools import partial

from torchmatrix.cli.flags import (
    add_install_options,
    add_measuring_options,
    add_out,
    add_require_gpu,
    count,
)
from torchmatrix.cli.plan import add_planning_flags
from torchmatrix.errors import NOTHING_TO_ACT_ON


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
    from torchmatrix.cli.printing import print_run
    from torchmatrix.cli.shared import toolbox
    from torchmatrix.nightly.slurm import Resources
    from torchmatrix.nightly.submit import submit
    from torchmatrix.results.outcome import exit_code
    from torchmatrix.run.run_matrix import Options

    options = Options(
        matrix=arguments.matrix,
        stacks=arguments.stack,
        expression=arguments.expression,
        cases=arguments.cases,
        timeout=arguments.timeout,
        out=arguments.out,
        fresh=arguments.fresh,
        all_cases=arguments.all_cases,
    )
    resources = Resources(
        gpus=arguments.gpus,
        cpus=arguments.cpus,
        mem=arguments.mem,
        time=arguments.time,
        partition=arguments.partition,
        merge_partition=arguments.merge_partition,
        options=arguments.sbatch,
        merge_options=arguments.merge_sbatch,
    )
    merged = submit(
        options,
        resources,
        toolbox(arguments),
        shards=arguments.shards,
        new_releases=arguments.new_releases,
        require_gpu=arguments.require_gpu,
        wait=arguments.wait,
        say=partial(print, flush=True),
    )
    if not merged:
        return NOTHING_TO_ACT_ON
    print_run(merged, arguments.out, as_json=False)
    return exit_code(merged)


def _gpus(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+:)?[0-9]{1,3}", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of GPUs, such as 2 or a100:2")
    return text
