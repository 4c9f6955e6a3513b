"""The flags that several commands take, and the readers of their values."""

import argparse
import math
import re
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix_probe import DEFAULT_TIMEOUT

SHARD_LABEL = r"[A-Za-z0-9][\w.=-]*"


def add_measuring_options(parser: argparse.ArgumentParser) -> None:
    """Add --cases, --timeout and --fresh."""
    add = parser.add_argument
    add("--cases", type=Path, metavar="DIR", help="your own cases, in place of the catalogue")
    purpose = f"each case's limit (default: {DEFAULT_TIMEOUT:g})"
    add("--timeout", type=seconds, default=DEFAULT_TIMEOUT, metavar="SECONDS", help=purpose)
    add("--fresh", action="store_true", help="resolve and measure anew, whatever the cache holds")


def add_all_cases(parser: argparse.ArgumentParser) -> None:
    """Add --all-cases."""
    purpose = "with a project, also the known failures that its code cannot meet"
    parser.add_argument("--all-cases", action="store_true", help=purpose)


def add_matrix(parser: argparse.ArgumentParser) -> None:
    """Add --matrix."""
    purpose = "default: ./matrix.yaml, else the bundled one"
    parser.add_argument("--matrix", type=Path, metavar="FILE", help=purpose)


def add_stacks(parser: argparse.ArgumentParser) -> None:
    """Add -s, which selects stacks."""
    parser.add_argument(
        "-s", "--stack", action="extend", nargs="+", default=[], help="only these stacks"
    )


def add_out(parser: argparse.ArgumentParser, default: str) -> None:
    """Add --out."""
    purpose = f"default: {default}"
    parser.add_argument("--out", type=Path, default=Path(default), metavar="DIR", help=purpose)


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add --json."""
    parser.add_argument("--json", action="store_true", help="write one JSON document to stdout")


def add_offline(parser: argparse.ArgumentParser) -> None:
    """Add --offline."""
    parser.add_argument("--offline", action="store_true", help="use only what is in the cache")


def add_install_options(parser: argparse.ArgumentParser) -> None:
    """Add --offline and --disk-budget."""
    add_offline(parser)
    purpose = "the most that the cache may hold, such as 12GB"
    parser.add_argument("--disk-budget", type=size, metavar="SIZE", help=purpose)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `run` that a nox session also takes, after `--`."""
    add = parser.add_argument
    add(
        "-k", dest="expression", default="", metavar="EXPR", help="select cases by id, as in pytest"
    )
    add("--case", action="append", default=[], metavar="ID", help="select exactly this case")
    add_all_cases(parser)
    add_measuring_options(parser)
    add("--no-fork", action="store_true", help="give every case a fresh interpreter")
    add("-j", "--jobs", type=count, metavar="N", help="cases at once (default: cores, up to 8)")
    add("-v", "--verbose", action="store_true", help="print the verdict of every case")
    add_out(parser, "reports")
    add_install_options(parser)


def add_own_tests(parser: argparse.ArgumentParser) -> None:
    """Add the flags that name the user's own tests or command."""
    add = parser.add_argument
    add("--tests", action="append", default=[], metavar="PATH", help="your pytest tests")
    add("--command", metavar="CMD", help="a shell command of yours that should exit with 0")
    purpose = "run this first, such as 'pip install -e .'"
    add("--setup", action="append", default=[], metavar="CMD", help=purpose)
    purpose = "a folder of data to use in place, where it is too large for a private copy"
    add("--share", action="append", default=[], metavar="PATH", help=purpose)
    numbers = parser.add_mutually_exclusive_group().add_argument
    purpose = "only see whether they pass, and not whether they compute the same numbers"
    numbers("--no-compare", action="store_true", help=purpose)
    purpose = "the relative difference in numbers to allow, such as 0.05 or 5%%"
    numbers("--tolerance", type=fraction, metavar="X", help=purpose)


def add_require_gpu(parser: argparse.ArgumentParser) -> None:
    """Add --require-gpu."""
    purpose = "exit with 3 if a GPU stack ran no GPU case"
    parser.add_argument("--require-gpu", action="store_true", help=purpose)


def add_history(parser: argparse.ArgumentParser) -> None:
    """Add --history."""
    purpose = "the folder of the last publication, to compare with"
    parser.add_argument("--history", type=Path, metavar="DIR", help=purpose)


def seconds(text: str) -> float:
    """Read a time limit."""
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")


def fraction(text: str) -> float:
    """Read a number such as 0.05 or 5%."""
    try:
        value = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 < value < 1:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not between 0 and 1, as 0.05 and 5% are")


def count(text: str) -> int:
    """Read a whole number from 1 to 256."""
    if not (text.isascii() and text.isdigit() and 0 < int(text[:9]) <= 256):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to 256")
    return int(text)


def size(text: str) -> int:
    """Read a size such as 12GB, as bytes."""
    from torchmatrix.install.cache.budget import parse_size

    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def release_range(arguments: argparse.Namespace) -> str:
    """Return --range as a specifier, or say that it is none."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return str(SpecifierSet(arguments.range))
    except InvalidSpecifier:
        raise InputError(f"--range: '{arguments.range}' is not one such as '>=2.0,<2.6'") from None


def shard(text: str) -> str:
    """A shard as I/N, with its label if it has one."""
    found = re.fullmatch(rf"({SHARD_LABEL}:)?([0-9]{{1,3}})/([0-9]{{1,3}})", text, re.ASCII)
    if not (found and 1 <= int(found[2]) <= int(found[3]) <= 256):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a shard; write I/N, with I from 1 to N and N up to 256"
        )
    return f"{found[1] or ''}{int(found[2])}/{int(found[3])}"
