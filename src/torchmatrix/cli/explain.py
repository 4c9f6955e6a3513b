"""torchmatrix explain."""

import argparse
import sys
from pathlib import Path

from torchmatrix.cli.flags import add_json
from torchmatrix.errors import COULD_NOT_TELL, FINDING, InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log", nargs="?", metavar="LOG", help="a file; - or nothing for standard input"
    )
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.cli.shared import print_json
    from torchmatrix.explain.explain_log import explain
    from torchmatrix.explain.text import as_text
    from torchmatrix.files import redacted

    if arguments.log is None and (not sys.stdin or sys.stdin.isatty()):
        raise InputError("give a log's file, pipe one in, or give - and paste it")
    log = sys.stdin.buffer if arguments.log in (None, "-") else Path(arguments.log)
    answer = redacted(explain(log))
    if arguments.json:
        print_json(answer)
    else:
        print(as_text(answer))
    # Never 0: a log in which nothing is recognised is not a healthy log.
    return FINDING if answer.matches else COULD_NOT_TELL
