"""torchmatrix check. With --no-run, nothing that installs is imported."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from torchmatrix.check.check_request import CheckRequest, Upgrade, read_upgrade
from torchmatrix.check.output import github
from torchmatrix.check.output import text as check_text
from torchmatrix.check.output.json_document import as_json
from torchmatrix.check.without_running import check_without_running
from torchmatrix.cli.flags import add_install_options, add_measuring_options, add_own_tests
from torchmatrix.errors import InputError
from torchmatrix.files import redacted

if TYPE_CHECKING:
    from torchmatrix.check.by_running import CheckerByRunning


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_project_flags(parser)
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


def main(arguments: argparse.Namespace) -> int:
    check_outputs(arguments.markdown_file, arguments.json_file)
    upgrade = read_upgrade(request_from(arguments))
    spare_the_pins(upgrade, arguments.markdown_file, arguments.json_file)
    with examiner_for(arguments, upgrade) as examiner:
        found = examiner.answer(upgrade) if examiner else check_without_running(upgrade)
    found = redacted(found)
    # GitHub wants a path from the top of the checkout, which is where a workflow runs.
    folder = os.path.relpath(upgrade.scan.root) if arguments.format == "github" else ""
    formats = {
        "text": lambda: check_text.of_check(found),
        "json": lambda: as_json(found),
        "markdown": lambda: github.markdown(found),
        "github": lambda: github.annotations(found, Path(folder)),
    }
    write(formats[arguments.format](), None)
    for name, file in (("markdown", arguments.markdown_file), ("json", arguments.json_file)):
        if file:
            write(formats[name](), file)
    return found.exit_code


def request_from(arguments: argparse.Namespace) -> CheckRequest:
    return CheckRequest(
        arguments.path,
        arguments.start,
        getattr(arguments, "to", ()),
        arguments.tests,
        arguments.command,
        arguments.setup,
        arguments.accept,
        arguments.cases,
        arguments.timeout,
        arguments.fresh,
        arguments.share,
    )


@contextmanager
def examiner_for(
    arguments: argparse.Namespace, upgrade: Upgrade
) -> Iterator["CheckerByRunning | None"]:
    if arguments.no_run:
        yield None
        return
    from torchmatrix.check.by_running import examiner
    from torchmatrix.cli.progress import terminal_progress
    from torchmatrix.cli.shared import toolbox

    said = [""]
    with terminal_progress() as progress:

        def tell(text: str) -> None:
            if text != said[0]:  # Moving a pin resolves many times.
                said[0] = text
                progress.tell(text)

        with examiner(upgrade, toolbox(arguments, tell)) as made:
            yield made


def check_outputs(*files: Path | None) -> None:
    """Before the work, which may take minutes."""
    for file in filter(None, files):
        if file.is_dir() or not file.parent.is_dir():
            raise InputError(f"{file} cannot be written; name a file in a folder that exists")


def spare_the_pins(upgrade: Upgrade, *files: Path | None) -> None:
    pins = [upgrade.scan.root / each.path for each in upgrade.pins.files]
    for file in (file for file in files if file and file.is_file()):
        is_ours = file.read_bytes().startswith(check_text.OUR_MARK.encode())
        if not is_ours and any(each.exists() and file.samefile(each) for each in pins):
            raise InputError(f"{file} holds the project's pins, which would be lost; name another")


def write(text: str, file: Path | None) -> None:
    if file:
        file.write_text(text, "utf-8")
    else:
        sys.stdout.write(text)
        sys.stdout.flush()


def add_project_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `check` and `suggest` share."""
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
    add_own_tests(parser)
    purpose = "a finding that is not to fail it; * matches anything"
    add("--accept", action="append", default=[], metavar="ID", help=purpose)
    add_measuring_options(parser)
    add_install_options(parser)
