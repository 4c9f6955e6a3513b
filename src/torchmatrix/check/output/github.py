"""A check as a pull request's comment, and as a workflow's annotations."""

from collections.abc import Sequence
from pathlib import Path

from torchmatrix.check.model import Check
from torchmatrix.check.output.sections import Item, headline, sections
from torchmatrix.findings import Finding, Unchecked

# Characters for one list. A comment takes 65,536 in all.
_URGENT_ROOM, _ROOM = 10_000, 2_200


def markdown(check: Check) -> str:
    """The answer as a comment, cut to the length that GitHub allows."""
    lines = [f"## torchmatrix check\n\n**{headline(check)}.**\n"]
    for section in sections(check):
        listed = _within([_item(item) for item in section.items], section.is_urgent)
        if section.is_urgent:
            lines += [f"### {section.title}\n", *listed, ""]
        else:
            summary = f"<details><summary>{section.title}</summary>\n"
            lines += [summary, *listed, "\n</details>\n"]
    return "\n".join(lines)


def annotations(check: Check, folder: Path) -> str:
    """The answer as workflow commands. `folder` leads from the checkout's top to the project."""
    levels: list[tuple[str, Sequence[Finding | Unchecked]]] = [
        ("error", [each for each in check.open_breaks if each.certain]),
        ("warning", [each for each in check.open_breaks if not each.certain]),
        ("warning", check.open_unchecked),
        ("notice", check.deprecations),
    ]
    lines = []
    for level, listed in levels:
        for each in listed:
            if isinstance(each, Finding):
                title, more = each.id, [each.detail, *each.advice]
            else:
                title, more = f"unchecked: {each.what}", []
            given: dict[str, object] = {"title": title}
            if each.file:
                given |= {"file": (folder / each.file).as_posix(), "line": each.line or 1}
            said = _escaped("\n".join(filter(None, [each.message, *more])), "")
            named = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in given.items())
            lines.append(f"::{level} {named}::{said}")
    return "\n".join([*lines, f"torchmatrix check: {headline(check)}."]) + "\n"


def _escaped(text: str, also: str) -> str:
    """As the runner's own toolkit does, so that no text can end a command or start one."""
    return "".join(f"%{ord(each):02X}" if each in f"%\r\n{also}" else each for each in text)


def _item(item: Item) -> str:
    from torchmatrix.report.exports.markdown import code  # It brings all of a run's reports.

    head = " ".join(filter(None, [code(item.name), code(item.text), *map(code, item.places)]))
    grade = f" ({item.evidence})" if item.evidence else ""
    return "\n".join([f"- {head}{grade}", *(f"  - {code(line)}" for line in item.details)])


def _within(lines: list[str], is_urgent: bool) -> list[str]:
    room = _URGENT_ROOM if is_urgent else _ROOM
    for count, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return [*lines[:count], f"- and {len(lines) - count} more, in the JSON"]
    return lines
