"""torchmatrix history."""

import argparse

from torchmatrix.nightly import history_branch


def history(arguments: argparse.Namespace) -> int:
    where = (arguments.folder, arguments.remote, arguments.branch)
    if arguments.action == "push":
        print(f"Pushed {history_branch.push(*where)[:10]} to {arguments.branch}")
    elif history_branch.fetch(*where):
        print(f"Fetched {arguments.branch} into {arguments.folder}")
    else:
        print(f"There is no {arguments.branch} yet; the first push makes it")
    return 0
