"""torchmatrix init."""

import argparse
from pathlib import Path


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", nargs="?", type=Path, default=Path(), metavar="PATH", help="default: this folder")
    add("--source", metavar="URL", help="where the workflow gets torchmatrix: https or git+https")
    add("--no-gpu", action="store_true", help="let the nightly run pass with no GPU")


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.nightly.init import init
    from torchmatrix_probe.redaction import printable

    def say(text: str) -> None:
        print(printable(text))

    init(arguments.path, arguments.source, not arguments.no_gpu, say)
    return 0
