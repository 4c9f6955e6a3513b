"""torchmatrix check, and torchmatrix suggest. With --no-run, nothing that installs is imported."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from torchmatrix.check.check_request import Question, Request, ask
from torchmatrix.check.output import github
from torchmatrix.check.output import text as check_text
from torchmatrix.check.without_running import answer_instantly
from torchmatrix.cli.arguments.checking import release_range
from torchmatrix.errors import InputError
from torchmatrix.evidence.estimates import estimate
from torchmatrix.files import redacted
from torchmatrix_probe.records.cases import canonical_name

if TYPE_CHECKING:
    from torchmatrix.check.by_running import Examiner


def check(arguments: argparse.Namespace) -> int:
    _check_outputs(arguments.markdown_file, arguments.json_file)
    question = ask(_request(arguments))
    _spare_the_pins(question, arguments.markdown_file, arguments.json_file)
    with _examiner(arguments, question) as examiner:
        found = examiner.answer(question) if examiner else answer_instantly(question)
    found = redacted(found)
    # GitHub wants a path from the top of the checkout, which is where a workflow runs.
    folder = os.path.relpath(question.scan.root) if arguments.format == "github" else ""
    formats = {
        "text": lambda: check_text.of_check(found),
        "json": lambda: _json(found),
        "markdown": lambda: github.markdown(found),
        "github": lambda: github.annotations(found, Path(folder)),
    }
    _write(formats[arguments.format](), None)
    for name, file in (("markdown", arguments.markdown_file), ("json", arguments.json_file)):
        if file:
            _write(formats[name](), file)
    return found.exit_code


def suggest(arguments: argparse.Namespace) -> int:
    from torchmatrix.check.suggest import Adviser

    _check_outputs(arguments.constraints)
    within, package = release_range(arguments), canonical_name(arguments.package)
    question = ask(_request(arguments), loose_is_oldest=bool(arguments.fix))
    knowledge = question.knowledge
    _spare_the_pins(question, arguments.constraints)

    def measured(name: str) -> list[str]:
        return list(knowledge.releases.get(name, {}).values())

    with _examiner(arguments, question) as examiner:
        if examiner:
            adviser = Adviser(question, examiner.before, examiner.answer, examiner.releases, True)
        else:
            before = estimate(question.current, knowledge).versions
            adviser = Adviser(question, before, answer_instantly, measured, False)
        found = adviser.fix(arguments.fix) if arguments.fix else adviser.span(package, within)
    found = redacted(found)
    _write(_json(found) if arguments.json else check_text.of_suggestion(found), None)
    if arguments.constraints and found.stacks:
        _write(check_text.constraints(found.stacks[0]), arguments.constraints)
    return found.exit_code


def _request(arguments: argparse.Namespace) -> Request:
    return Request(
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
def _examiner(arguments: argparse.Namespace, question: Question) -> Iterator["Examiner | None"]:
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

        with examiner(question, toolbox(arguments, tell)) as made:
            yield made


def _check_outputs(*files: Path | None) -> None:
    """Before the work, which may take minutes."""
    for file in filter(None, files):
        if file.is_dir() or not file.parent.is_dir():
            raise InputError(f"{file} cannot be written; name a file in a folder that exists")


def _spare_the_pins(question: Question, *files: Path | None) -> None:
    pins = [question.scan.root / each.path for each in question.pins.files]
    for file in (file for file in files if file and file.is_file()):
        is_ours = file.read_bytes().startswith(check_text.OUR_MARK.encode())
        if not is_ours and any(each.exists() and file.samefile(each) for each in pins):
            raise InputError(f"{file} holds the project's pins, which would be lost; name another")


def _json(document: object) -> str:
    """In ASCII, which any terminal's encoding keeps."""
    return json.dumps(msgspec.to_builtins(document), indent=1) + "\n"


def _write(text: str, file: Path | None) -> None:
    if file:
        file.write_text(text, "utf-8")
    else:
        sys.stdout.write(text)
        sys.stdout.flush()
