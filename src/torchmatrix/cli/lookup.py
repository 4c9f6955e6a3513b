"""torchmatrix lookup."""

import argparse
import re
from collections.abc import Iterator, Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

from torchmatrix import errors
from torchmatrix.cli.flags import add_json, add_offline

if TYPE_CHECKING:
    from torchmatrix.evidence.name_lookup import NameAnswer, Range
    from torchmatrix.evidence.pin_lookup import PinAnswer

_CHANGES_SHOWN, _LONGEST_CHANGE = 12, 150
_EXIT_CODES = {"never existed": errors.FINDING, "not known": errors.COULD_NOT_TELL}
_STATUSES = {
    "works": ("works", errors.NOTHING_TO_ACT_ON),
    "partly": ("works partly", errors.FINDING),
    "broken": ("is broken", errors.FINDING),
    "uninstallable": ("cannot be installed", errors.FINDING),
    "unknown": ("is not known to work or to fail", errors.COULD_NOT_TELL),
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    purpose = "a name such as torch.cholesky, or pins such as torch==2.4 transformers==4.46"
    add("words", nargs="+", metavar="NAME|PIN", help=purpose)
    add("--keyword", metavar="WORD", help="ask about this keyword argument of it")
    add("--package", default="", help="the package to install, if it is not named like its module")
    add("--newest", action="store_true", help="first read the releases newer than the index")
    add("--breaks", action="store_true", help="say what a release breaks, such as torch==2.16")
    add("-v", "--verbose", action="store_true", help="show every change")
    add_json(parser)
    add_offline(parser)


def main(arguments: argparse.Namespace) -> int:
    """Say which releases have a name, whether pins work together, or what a release breaks."""
    if arguments.breaks:
        return _look_up_a_release(arguments)
    is_a_name = not (arguments.words[1:] or re.search(r"[<>=]", arguments.words[0]))
    return _look_up_a_name(arguments) if is_a_name else _look_up_pins(arguments)


def _look_up_a_release(arguments: argparse.Namespace) -> int:
    from torchmatrix.catalogue import bundled
    from torchmatrix.cli.shared import print_json
    from torchmatrix.report.release_notes import as_text
    from torchmatrix.results.release_notes import notes_named

    if arguments.words[1:] or arguments.keyword or arguments.package or arguments.newest:
        raise errors.InputError("--breaks takes one release alone, such as torch==2.16")
    notes = notes_named(arguments.words[0], bundled.NOTES)
    if arguments.json:
        print_json(notes)
    else:
        print(as_text(notes, arguments.verbose))
    is_a_finding = notes.broken or any(cell.is_worse for cell in notes.cells)
    return errors.FINDING if is_a_finding else errors.NOTHING_TO_ACT_ON


def _look_up_pins(arguments: argparse.Namespace) -> int:
    from torchmatrix.cli.shared import print_json, toolbox
    from torchmatrix.evidence.pin_lookup import look_up_pins
    from torchmatrix.evidence.previews import judge_for
    from torchmatrix.project.pins.typed import read_typed_pins

    for flag in (flag for flag in ("keyword", "package", "newest") if getattr(arguments, flag)):
        raise errors.InputError(f"--{flag} is for one name, such as torch.load, and not for pins")
    for word in (word for word in arguments.words if re.fullmatch(r"\w+\.[\w.]+", word)):
        raise errors.InputError(f"'{word}' is not a pin such as torch==2.4; look up a name alone")
    pins = read_typed_pins(arguments.words, "lookup")
    tools = toolbox(arguments)
    answer = look_up_pins(pins, judge_for(pins, tools))
    if arguments.json:
        print_json(answer)
    else:
        print("\n".join(_lines_for_pins(answer)))
    return _STATUSES[answer.status][1]


def _lines_for_pins(answer: "PinAnswer") -> Iterator[str]:
    from torchmatrix.evidence.compatibility import in_words

    grade = f" ({answer.evidence})" if answer.evidence else ""
    yield f"{in_words(answer.asked)} {_STATUSES[answer.status][0]}{grade}."
    yield from (f"  {reason}" for reason in (*answer.reasons, *answer.on_gpus))
    if answer.install and answer.status != "unknown":
        yield f"\nTo install it:\n  {answer.install}"
    if answer.nearest:
        what = "works" if answer.nearest[0].status == "works" else "is not known to fail"
        yield f"\nThe nearest that {what}:"
        yield from (f"  {each.install}" for each in answer.nearest)


def _look_up_a_name(arguments: argparse.Namespace) -> int:
    from torchmatrix.cli.shared import print_json, toolbox
    from torchmatrix.evidence.name_lookup import look_up_name
    from torchmatrix_probe.redaction import printable, without_secrets

    names = toolbox(arguments).names
    answer = look_up_name(
        arguments.words[0], names, arguments.keyword, arguments.package, arguments.newest
    )
    if arguments.json:
        print_json(answer)
    else:
        print(printable(without_secrets("\n".join(_lines(answer, arguments.verbose)))))
    return _EXIT_CODES.get(answer.status, errors.NOTHING_TO_ACT_ON)


def _lines(answer: "NameAnswer", verbose: bool) -> Iterator[str]:
    yield _headline(answer)
    if answer.moved_to and answer.keyword:
        yield f"Use {answer.moved_to}= instead."
    elif answer.moved_to and answer.is_only_moved:
        yield f"It is now {answer.moved_to}."
    elif answer.moved_to:
        yield f"Its replacement is {answer.moved_to}, which may not behave the same."
    if answer.similar:
        yield f"Did you mean {' or '.join(answer.similar)}?"
    if answer.not_known_in:
        why = "it takes any keyword" if answer.keyword else "names there are made at run time"
        yield f"The index cannot tell for {_ranges(answer, answer.not_known_in)}, because {why}."
    yield from answer.notes
    shown = answer.changes if verbose else answer.changes[-_CHANGES_SHOWN:]
    if shown:
        yield ""
    if hidden := len(answer.changes) - len(shown):
        yield f"  (--verbose shows {hidden} earlier {'change' if hidden == 1 else 'changes'}.)"
    width = max((len(it.version) for it in shown), default=0)
    for each in shown:
        message = each.message if verbose else shorten(each.message, _LONGEST_CHANGE)
        yield f"  {each.version:<{width}}  {message}"
    if indexed := answer.indexed:
        releases = f"{len(indexed)} {'releases' if indexed[1:] else 'release'} of {answer.package}"
        yield f"\nThe index has {releases}, from {indexed[0]} to {indexed[-1]}."


def _headline(answer: "NameAnswer") -> str:
    name = f"{answer.name}({answer.keyword}=)" if answer.keyword else answer.name
    if answer.status == "never existed":
        return f"{name} is in no indexed release of {answer.package}."
    if not answer.ranges:
        return f"It is not known which releases have {name}."
    having = f"{name} is in {answer.package} {_ranges(answer, answer.ranges)}."
    is_removed = answer.status == "removed"
    return f"{having} It was removed in {answer.removed_in}." if is_removed else having


def _ranges(answer: "NameAnswer", ranges: Sequence["Range"]) -> str:
    spans = [(it.first, it.last or answer.indexed[-1], it.last is None) for it in ranges]
    return ", and ".join(
        (first if first == last else f"{first} to {last}") + (" (the newest)" if is_newest else "")
        for first, last, is_newest in spans
    )
