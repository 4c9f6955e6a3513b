"""torchmatrix history."""

import argparse
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=["fetch", "push"])
    add("folder", type=Path, metavar="DIR", help="what 'publish --out' is given")
    add("--branch", default="torchmatrix-history", help="default: torchmatrix-history")
    add("--remote", default="origin", help="default: origin")


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.nightly import history_branch

    folder, remote, branch = arguments.folder, arguments.remote, arguments.branch
    if arguments.action == "push":
        print(f"Pushed {history_branch.push(folder, remote, branch)[:10]} to {branch}")
    elif history_branch.fetch(folder, remote, branch):
        print(f"Fetched {branch} into {folder}")
    else:
        print(f"There is no {branch} yet; the first push makes it")
    return 0
