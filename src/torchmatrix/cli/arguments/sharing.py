"""The commands that share a run among machines, and that run it every night."""

import argparse
import re
from pathlib import Path

from torchmatrix.cli.arguments.common import (
    AddCommand,
    add_install_options,
    add_json,
    add_matrix,
    add_measuring_options,
    add_offline,
    add_out,
    add_stacks,
    count,
)

_LABEL = r"[A-Za-z0-9][\w.=-]*"


def add_commands(command: AddCommand) -> None:
    _add_plan(command("plan", "plan:plan", "resolve the stacks once, and share them among shards"))
    _add_merge(command("merge", "merge:merge", "join the runs of shards and hosts into one"))
    _add_submit(command("submit", "submit:submit", "run the shards and their merge on Slurm"))
    _add_history(command("history", "history:history", "keep a published folder on a git branch"))
    _add_notify(command("notify", "notify:notify", "open, update or close the one GitHub issue"))
    _add_init(command("init", "init:init", "write a matrix, a noxfile and a nightly workflow"))


def add_to_run(run: argparse.ArgumentParser) -> None:
    add = run.add_argument
    add("--shard", type=_shard, metavar="I/N", help="only this share of the stacks")
    add("--plan", type=Path, metavar="FILE", help="the shard's stacks and locks, from 'plan'")


def _add_plan(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_planning(parser)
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


def _add_planning(parser: argparse.ArgumentParser) -> None:
    add_matrix(parser)
    add_stacks(parser)
    add = parser.add_argument
    add("--shards", type=count, metavar="N", help="default: one for each torch, up to 16")
    purpose = "let latest, pre, nightly and the axes move, whatever matrix.lock holds"
    add("--new-releases", action="store_true", help=purpose)


def _add_merge(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="a run, or a folder of runs' folders")
    add("--plan", type=Path, metavar="FILE", help="expect this plan's shards, and no other run")
    _add_require_gpu(parser)
    _add_published(parser)
    add_out(parser, "reports")
    add_json(parser)


def _add_submit(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_planning(parser)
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
    _add_require_gpu(parser)
    add("-k", dest="expression", default="", metavar="EXPR", help="select cases by id")
    add_measuring_options(parser)
    add_install_options(parser)
    add_out(parser, "reports")


def _add_history(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=["fetch", "push"])
    add("folder", type=Path, metavar="DIR", help="what 'publish --out' is given")
    add("--branch", default="torchmatrix-history", help="default: torchmatrix-history")
    add("--remote", default="origin", help="default: origin")


def _add_notify(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", type=Path, default=Path("reports"), metavar="RUN")
    _add_published(parser)


def _add_init(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, default=Path(), metavar="PATH", help="default: this folder")
    add("--source", metavar="URL", help="where the workflow gets torchmatrix: https or git+https")
    add("--no-gpu", action="store_true", help="do not fail a night that met no GPU")


def _add_require_gpu(parser: argparse.ArgumentParser) -> None:
    purpose = "exit with 3 if a GPU stack ran no GPU case"
    parser.add_argument("--require-gpu", action="store_true", help=purpose)


def _add_published(parser: argparse.ArgumentParser) -> None:
    purpose = "the folder of the last publication, to compare with"
    parser.add_argument("--history", type=Path, metavar="DIR", help=purpose)


def _shard(text: str) -> str:
    found = re.fullmatch(rf"({_LABEL}:)?([0-9]{{1,3}})/([0-9]{{1,3}})", text, re.ASCII)
    if not (found and 1 <= int(found[2]) <= int(found[3]) <= 256):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a shard; write I/N, with I from 1 to N and N up to 256"
        )
    return f"{found[1] or ''}{int(found[2])}/{int(found[3])}"


def _labels(text: str) -> list[str]:
    labels = list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    for label in labels:
        if not re.fullmatch(_LABEL, label, re.ASCII):
            raise argparse.ArgumentTypeError(f"'{label}' is not letters, digits and . _ - =")
    return labels


def _gpus(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+:)?[0-9]{1,3}", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of GPUs, such as 2 or a100:2")
    return text
