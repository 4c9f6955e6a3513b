"""torchmatrix init."""

import argparse
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, default=Path(), metavar="PATH", help="default: this folder")
    add("--source", metavar="URL", help="where the workflow gets torchmatrix: https or git+https")
    purpose = "also run on your GPU runners, and fail a night with no GPU (default: no GPU)"
    add("--gpu", action=argparse.BooleanOptionalAction, help=purpose)


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.nightly.init import init
    from torchmatrix_probe.redaction import printable

    def say(text: str) -> None:
        print(printable(text))

    init(arguments.path, arguments.source, bool(arguments.gpu), say)
    return 0
