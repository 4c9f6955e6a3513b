"""torchmatrix notify."""

import argparse
import os
from pathlib import Path

from torchmatrix.cli.flags import add_history
from torchmatrix.errors import COULD_NOT_TELL, InputError, Unfinished
from torchmatrix.nightly import github_issue, history_branch
from torchmatrix.nightly.merge import with_its_history
from torchmatrix.results.store import read_run


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", type=Path, default=Path("reports"), metavar="RUN")
    add_history(parser)


def main(arguments: argparse.Namespace) -> int:
    folder = arguments.run if arguments.run.is_dir() else arguments.run.parent
    try:
        found = with_its_history(read_run(arguments.run), folder, arguments.history)
    except InputError as error:  # A night that left nothing is the worst news.
        print(github_issue.notify(github_issue.issue_for_no_run(error.message), os.environ))
        return COULD_NOT_TELL
    if arguments.history and found.started < history_branch.started(arguments.history):
        raise Unfinished("a later run has been published, so the issue is left as it is")
    print(github_issue.notify(github_issue.issue_for_run(found), os.environ))
    return 0
