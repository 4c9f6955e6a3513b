"""torchmatrix check. With --no-run, nothing that installs is imported."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from torchmatrix.cli.flags import add_install_options, add_measuring_options, add_own_tests

if TYPE_CHECKING:
    from torchmatrix.check.check_request import CheckRequest
    from torchmatrix.install.toolbox import Toolbox


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `check`."""
    add = parser.add_argument
    add_project_flags(parser)
    purpose = "pins to move to, or a file or folder of them (default: the project's own, today)"
    add("--to", action="extend", nargs="+", default=[], metavar="PIN|FILE", help=purpose)
    purpose = "time the command this often on each stack (default: up to 6; 0 not at all)"
    add("--repeat", type=int, choices=range(101), metavar="N", help=purpose)
    for flag, what in (("--max-slowdown", "time"), ("--max-memory-growth", "peak memory")):
        purpose = f"fail if the command's {what} grows by more than this, such as 20%%"
        add(flag, type=_percentage, metavar="PERCENT", help=purpose)
    mends = parser.add_mutually_exclusive_group().add_argument
    mends("--fix", action="store_true", help="edit the code and the pins, and report what remains")
    mends("--diff", action="store_true", help="print those edits as a patch, and write nothing")
    purpose = "also make the edits that could change behaviour or safety"
    add("--unsafe-fixes", action="store_true", help=purpose)
    shown = parser.add_mutually_exclusive_group()
    formats = ["text", "json", "markdown", "html", "github"]
    shown.add_argument("--format", choices=formats, default="text", help="default: text")
    shown.add_argument(
        "--json", dest="format", action="store_const", const="json", help="as --format json"
    )
    add("-v", "--verbose", action="store_true", help="also list what does not affect the verdict")
    add("--markdown-file", type=Path, metavar="FILE", help="write the Markdown there as well")
    add("--html-file", type=Path, metavar="FILE", help="write the HTML there as well")
    add("--json-file", type=Path, metavar="FILE", help="write the JSON there as well")


def _percentage(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?%", text) or not float(text[:-1]):
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage above 0, such as 20%")
    return float(text[:-1]) / 100


def main(arguments: argparse.Namespace) -> int:
    """Check the upgrade, print the answer and write the files that were asked for."""
    from torchmatrix.check.check_project import check_project
    from torchmatrix.check.fix.fix_project import fix_project
    from torchmatrix.check.output import github
    from torchmatrix.check.output import text as check_text
    from torchmatrix.check.output.html_page import as_html
    from torchmatrix.check.output.json_document import as_json

    files = {"markdown": arguments.markdown_file, "json": arguments.json_file}
    files["html"] = arguments.html_file
    with tools_for(arguments) as tools:
        asked = request_from(arguments), tools, list(files.values())
        if arguments.fix or arguments.diff:
            found, patch = fix_project(*asked, unsafe=arguments.unsafe_fixes, writes=arguments.fix)
        else:
            found = check_project(*asked)
    if arguments.diff:
        sys.stdout.buffer.write(patch)
        sys.stdout.flush()
    # GitHub wants a path from the top of the checkout, which is where a workflow runs.
    project = arguments.path if arguments.path.is_dir() else arguments.path.parent
    formats = {
        "text": lambda: check_text.of_check(found, arguments.verbose),
        "json": lambda: as_json(found),
        "markdown": lambda: github.markdown(found),
        "html": lambda: as_html(found),
        "github": lambda: github.annotations(found, Path(os.path.relpath(project.resolve()))),
    }
    stream = sys.stderr if arguments.diff else sys.stdout
    print(formats[arguments.format](), end="", file=stream, flush=True)
    for name, file in files.items():
        if file:
            file.write_text(formats[name](), "utf-8")
    return found.exit_code


def request_from(arguments: argparse.Namespace) -> CheckRequest:
    """Read the flags that `check` and `suggest` share."""
    from torchmatrix.check.check_request import CheckRequest

    return CheckRequest(
        arguments.path,
        start=arguments.start,
        to=getattr(arguments, "to", ()),
        tests=arguments.tests,
        command=arguments.command,
        setup=arguments.setup,
        accepted=arguments.accept,
        cases=arguments.cases,
        timeout=arguments.timeout,
        fresh=arguments.fresh,
        share=arguments.share,
        compares=not arguments.no_compare,
        tolerance=arguments.tolerance,
        checkpoints=arguments.checkpoint,
        trusts_checkpoints=arguments.trust_checkpoints,
        repeat=getattr(arguments, "repeat", 0),
        max_slowdown=getattr(arguments, "max_slowdown", None),
        max_memory_growth=getattr(arguments, "max_memory_growth", None),
    )


@contextmanager
def tools_for(arguments: argparse.Namespace) -> Iterator[Toolbox | None]:
    """The installers, with their progress on stderr. With --no-run there are none."""
    if arguments.no_run:
        yield None
        return
    from torchmatrix.cli.progress import terminal_progress

    said = [""]
    with terminal_progress() as progress:

        def tell(text: str) -> None:
            if text != said[0]:  # Moving a pin resolves many times.
                said[0] = text
                progress.tell(text)

        yield replace(progress.toolbox(arguments), tell=tell)


def add_project_flags(parser: argparse.ArgumentParser, *, needs_a_path: bool = True) -> None:
    """Add the flags that `check` and `suggest` share."""
    add = parser.add_argument
    purpose = "the project's folder, or one file of pins"
    add("path", type=Path, nargs=None if needs_a_path else "?", metavar="PATH", help=purpose)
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
    purpose = "a file or save_pretrained folder that should load with the same tensors"
    add("--checkpoint", action="append", default=[], metavar="FILE", help=purpose)
    purpose = "unpickle them in full, which runs any code that they hold"
    add("--trust-checkpoints", action="store_true", help=purpose)
    purpose = "show this finding, but do not fail because of it; * matches anything"
    add("--accept", action="append", default=[], metavar="ID", help=purpose)
    add_measuring_options(parser)
    add_install_options(parser)
