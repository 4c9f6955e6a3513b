"""torchmatrix plan."""

import argparse
import json
import re
from pathlib import Path

from torchmatrix.cli.flags import (
    SHARD_LABEL,
    add_all_cases,
    add_matrix,
    add_offline,
    add_out,
    add_stacks,
    count,
)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_planning_flags(parser)
    add("--ends", action="store_true", help="only the stacks with the oldest and the newest torch")
    purpose = "runners with these labels, separated by commas, also get the GPU stacks"
    add("--gpu-runners", type=_labels, default=[], metavar="LABELS", help=purpose)
    add("--gpu-shards", type=count, default=1, metavar="N", help="for each label (default: 1)")
    add(
        "--cases",
        type=Path,
        metavar="DIR",
        help="the cases from which to estimate each stack's cost",
    )
    add("--fresh", action="store_true", help="resolve anew, whatever the cache holds")
    add_offline(parser)
    add_out(parser, "reports")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--json", action="store_true", help="write the plan to stdout as well")
    shown.add_argument("--github", action="store_true", help="write the lines for $GITHUB_OUTPUT")


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.cli.shared import print_json, tell, toolbox
    from torchmatrix.nightly.plan import describe_plan, make_plan
    from torchmatrix.results.plan_file import FILE, runner_of, write_plan
    from torchmatrix.results.store import check_replaceable
    from torchmatrix.run.run_matrix import Options

    check_replaceable(arguments.out, [FILE])
    options = Options(
        matrix=arguments.matrix,
        stacks=arguments.stack,
        cases=arguments.cases,
        fresh=arguments.fresh,
        all_cases=arguments.all_cases,
    )
    made = make_plan(
        options,
        toolbox(arguments),
        shards=arguments.shards,
        new_releases=arguments.new_releases,
        only_ends=arguments.ends,
        gpu_runners=arguments.gpu_runners,
        gpu_shards=arguments.gpu_shards,
    )
    say = tell if arguments.json or arguments.github else print
    say(describe_plan(made, write_plan(made, arguments.out)))
    if arguments.json:
        print_json(made)
    if arguments.github:
        for_gpus = [{"shard": s, "runner": runner_of(s)} for s in made.shards if runner_of(s)]
        print("cpu=" + json.dumps([shard for shard in made.shards if not runner_of(shard)]))
        print("gpu=" + json.dumps(for_gpus))
    return 0


def add_planning_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `plan` and `submit` share."""
    add_matrix(parser)
    add_stacks(parser)
    add_all_cases(parser)
    add = parser.add_argument
    add("--shards", type=count, metavar="N", help="default: one for each torch, up to 16")
    purpose = "take new releases for latest, pre, nightly and axes, despite matrix.lock"
    add("--new-releases", action="store_true", help=purpose)


def _labels(text: str) -> list[str]:
    labels = list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    for label in labels:
        if not re.fullmatch(SHARD_LABEL, label, re.ASCII):
            raise argparse.ArgumentTypeError(f"'{label}' is not letters, digits and . _ - =")
    return labels
