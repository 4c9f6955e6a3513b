"""The commands that move pins."""

import argparse
from pathlib import Path

from torchmatrix.cli.arguments.common import (
    AddCommand,
    add_install_options,
    add_json,
    add_matrix,
    add_measuring_options,
)
from torchmatrix.errors import InputError


def add_commands(command: AddCommand) -> None:
    _add_check(command("check", "check:check", "say what a move of pins breaks in your project"))
    _add_suggest(command("suggest", "check:suggest", "find pins on which your project stays green"))
    _add_bisect(command("bisect", "bisect:bisect", "find the release where a case's verdict turns"))


def _add_check(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_project(parser)
    purpose = "pins to move to, or a file or folder of them (default: the project's own, today)"
    add("--to", action="extend", nargs="+", default=[], metavar="PIN|FILE", help=purpose)
    shown = parser.add_mutually_exclusive_group()
    formats = ["text", "json", "markdown", "github"]
    shown.add_argument("--format", choices=formats, default="text", help="default: text")
    shown.add_argument(
        "--json", dest="format", action="store_const", const="json", help="as --format json"
    )
    add("--markdown-file", type=Path, metavar="FILE", help="write the Markdown there as well")
    add("--json-file", type=Path, metavar="FILE", help="write the JSON there as well")


def _add_suggest(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_project(parser)
    asked = parser.add_mutually_exclusive_group()
    purpose = "the package whose newest and oldest green release to find (default: torch)"
    asked.add_argument("--package", default="torch", metavar="NAME", help=purpose)
    asked.add_argument("--fix", metavar="ID", help="find the smallest move that ends this failure")
    add("--range", default="", metavar="RANGE", help="only these releases, such as '>=2.0,<2.6'")
    purpose = "write the pins of the newest stack, or of the fix, there"
    add("--constraints", type=Path, metavar="FILE", help=purpose)
    add_json(parser)


def _add_project(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="PATH", help="the project's folder, or one file of pins")
    add(
        "--from",
        dest="start",
        action="extend",
        nargs="+",
        default=[],
        metavar="PINS|FILE|PYTHON",
        help="the current stack: pins, a file or folder of them, or an interpreter",
    )
    add("--no-run", action="store_true", help="answer from the published runs; install nothing")
    _add_own_tests(parser)
    purpose = "a finding that is not to fail it; * matches anything"
    add("--accept", action="append", default=[], metavar="ID", help=purpose)
    add_measuring_options(parser)
    add_install_options(parser)


def _add_own_tests(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tests", action="append", default=[], metavar="PATH", help="your pytest tests")
    add("--command", metavar="CMD", help="a shell command of yours that should exit with 0")
    purpose = "run this first, such as 'pip install -e .'"
    add("--setup", action="append", default=[], metavar="CMD", help=purpose)
    purpose = "a folder of data to use in place, where it is too large for a private copy"
    add("--share", action="append", default=[], metavar="PATH", help=purpose)


def _add_bisect(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", metavar="CASE", nargs="?", help="a case's id; or give --tests or --command")
    purpose = "the project whose pins and tests these are (default: here)"
    add("--project", type=Path, metavar="PATH", help=purpose)
    _add_own_tests(parser)
    add("--package", required=True, metavar="NAME", help="the package to move, or python")
    add("--range", default="", metavar="RANGE", help="only these releases, such as '>=2.0,<2.6'")
    add("--scan", action="store_true", help="try every release, to find every range")
    add_matrix(parser)
    add("-s", "--stack", help="the stack to move it in (default: what the case needs)")
    add("--with", dest="pins", action="append", default=[], metavar="PIN", help="hold this pin too")
    add("--writer", metavar="STACK", help="for a case that reads: the stack that writes")
    add_measuring_options(parser)
    add_install_options(parser)
    add_json(parser)


def release_range(arguments: argparse.Namespace) -> str:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return str(SpecifierSet(arguments.range))
    except InvalidSpecifier:
        raise InputError(f"--range: '{arguments.range}' is not one such as '>=2.0,<2.6'") from None
