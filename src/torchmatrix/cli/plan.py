"""torchmatrix plan."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.catalogue.folders import read_folder
from torchmatrix.cli.flags import SHARD_LABEL, add_matrix, add_offline, add_out, add_stacks, count
from torchmatrix.cli.shared import print_json, tell, toolbox
from torchmatrix.errors import InputError
from torchmatrix.install.planning import Planner
from torchmatrix.results.plan_file import FILE, PlanFile, runner_of, write_plan
from torchmatrix.results.store import check_replaceable
from torchmatrix.run.shards import let_new_releases_in, plan_shards
from torchmatrix_probe.redaction import without_secrets


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_planning_flags(parser)
    purpose = "runners with these labels, parted by commas, also get the GPU stacks"
    add("--gpu-runners", type=_labels, default=[], metavar="LABELS", help=purpose)
    add("--gpu-shards", type=count, default=1, metavar="N", help="for each label (default: 1)")
    add("--cases", type=Path, metavar="DIR", help="the cases to reckon the cost by")
    add("--fresh", action="store_true", help="resolve anew, whatever the cache holds")
    add_offline(parser)
    add_out(parser, "reports")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("--json", action="store_true", help="write the plan to stdout as well")
    shown.add_argument("--github", action="store_true", help="write the lines for $GITHUB_OUTPUT")


def main(arguments: argparse.Namespace) -> int:
    check_replaceable(arguments.out, [FILE])
    made = make_plan(arguments, arguments.gpu_runners, arguments.gpu_shards)
    file = write_plan(made, arguments.out)
    say = tell if arguments.json or arguments.github else print
    for line in plan_lines(made, file):
        say(line)
    if arguments.json:
        print_json(made)
    if arguments.github:
        for_gpus = [{"shard": s, "runner": runner_of(s)} for s in made.shards if runner_of(s)]
        print("cpu=" + json.dumps([shard for shard in made.shards if not runner_of(shard)]))
        print("gpu=" + json.dumps(for_gpus))
    return 0


def make_plan(
    arguments: argparse.Namespace, gpu_runners: Sequence[str] = (), gpu_shards: int = 1
) -> PlanFile:
    if arguments.new_releases and arguments.offline:
        raise InputError("--new-releases asks the index what is new, so it cannot be --offline")
    planner = Planner(arguments.matrix, toolbox(arguments), fresh=arguments.fresh)
    cases = read_folder(arguments.cases or bundled.CASES).cases
    if arguments.new_releases:
        let_new_releases_in(planner)
    return plan_shards(planner, arguments.stack, cases, arguments.shards, gpu_runners, gpu_shards)


def plan_lines(made: PlanFile, file: Path) -> list[str]:
    return [
        *(f"Dropped {each.name}: {without_secrets(each.reason)}" for each in made.dropped),
        *(f"Shard {name}: {', '.join(stacks)}" for name, stacks in made.shards.items()),
        f"Plan: {file}",
    ]


def add_planning_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `plan` and `submit` share."""
    add_matrix(parser)
    add_stacks(parser)
    add = parser.add_argument
    add("--shards", type=count, metavar="N", help="default: one for each torch, up to 16")
    purpose = "let latest, pre, nightly and the axes move, whatever matrix.lock holds"
    add("--new-releases", action="store_true", help=purpose)


def _labels(text: str) -> list[str]:
    labels = list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    for label in labels:
        if not re.fullmatch(SHARD_LABEL, label, re.ASCII):
            raise argparse.ArgumentTypeError(f"'{label}' is not letters, digits and . _ - =")
    return labels
