"""The flags that several commands take."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from torchmatrix_probe import DEFAULT_TIMEOUT

# Takes a command's name, its handler as `module:function`, and its purpose.
AddCommand = Callable[[str, str, str], argparse.ArgumentParser]


def add_measuring_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--cases", type=Path, metavar="DIR", help="your own cases, in place of the catalogue")
    purpose = f"each case's limit (default: {DEFAULT_TIMEOUT:g})"
    add("--timeout", type=seconds, default=DEFAULT_TIMEOUT, metavar="SECONDS", help=purpose)
    add("--fresh", action="store_true", help="resolve and measure anew, whatever the cache holds")


def add_matrix(parser: argparse.ArgumentParser) -> None:
    purpose = "default: ./matrix.yaml, else the bundled one"
    parser.add_argument("--matrix", type=Path, metavar="FILE", help=purpose)


def add_stacks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-s", "--stack", action="extend", nargs="+", default=[], help="only these stacks"
    )


def add_out(parser: argparse.ArgumentParser, default: str) -> None:
    purpose = f"default: {default}"
    parser.add_argument("--out", type=Path, default=Path(default), metavar="DIR", help=purpose)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="write one JSON document to stdout")


def add_offline(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--offline", action="store_true", help="use only what is in the cache")


def add_install_options(parser: argparse.ArgumentParser) -> None:
    add_offline(parser)
    purpose = "the most that the cache may hold, such as 12GB"
    parser.add_argument("--disk-budget", type=size, metavar="SIZE", help=purpose)


def seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:9]) <= 256):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to 256")
    return int(text)


def size(text: str) -> int:
    from torchmatrix.install.cache.budget import parse_size

    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
