"""A check as a pull request's comment, and as a workflow's annotations."""

from collections.abc import Sequence
from pathlib import Path

from torchmatrix.check.model import Check
from torchmatrix.check.output.plots import as_text
from torchmatrix.check.output.sections import Item, background, closing_lines, headline, reasons
from torchmatrix.findings import Finding, Unchecked

# Characters for one list. A comment takes 65,536 in all.
_URGENT_ROOM, _ROOM = 10_000, 2_200
_MOST_PLACES = 20


def markdown(check: Check) -> str:
    """The answer as a comment, cut to the length that GitHub allows."""
    from torchmatrix.report.exports.markdown import code  # It brings all of a run's reports.

    lines = [f"## torchmatrix check: {check.verdict}\n\n{code(f'{headline(check)}.')}\n"]
    for section in reasons(check, "fix"):
        lines += [
            f"### {section.title}\n",
            *_within([*map(_item, section.items)], _URGENT_ROOM),
            "",
        ]
    if plots := as_text(check.plots):  # Indented as code, which no layer's name can end.
        lines += ["### Numbers\n", *(f"    {line}" for line in plots), ""]
    lines += [*_within([f"- {code(line)}" for line in closing_lines(check)], _ROOM), ""]
    for section in background(check):
        summary = f"<details><summary>{section.title}</summary>\n"
        lines += [summary, *_within([*map(_item, section.items)], _ROOM), "\n</details>\n"]
    return "\n".join(lines)


def annotations(check: Check, folder: Path) -> str:
    """The answer as workflow commands. `folder` leads from the checkout's top to the project."""
    levels: list[tuple[str, Sequence[Finding | Unchecked]]] = [
        ("error", check.sure_breaks),
        ("warning", check.to_review),
        ("warning", check.open_unchecked),
        ("notice", check.deprecations),
    ]
    lines = []
    for level, listed in levels:
        for each in listed:
            if isinstance(each, Finding):
                title, more = each.id, [*each.effects, each.detail, *each.advice]
            else:
                title, more = f"unchecked: {each.what}", []
            given: dict[str, object] = {"title": title}
            if each.file:
                given |= {"file": (folder / each.file).as_posix(), "line": each.line or 1}
            said = _escaped("\n".join(filter(None, [each.message, *more])), "")
            named = ",".join(f"{key}={_escaped(str(value), ':,')}" for key, value in given.items())
            lines.append(f"::{level} {named}::{said}")
    # The prefix keeps a project's text from starting a line, and so a command.
    verdict, *rest = (
        f"torchmatrix check: {_escaped(line, '')}"
        for line in (f"{headline(check)}.", *closing_lines(check))
    )
    return "\n".join([verdict, *lines, *rest]) + "\n"


def _escaped(text: str, also: str) -> str:
    """As the runner's own toolkit does, so that no text can end a command or start one."""
    return "".join(f"%{ord(each):02X}" if each in f"%\r\n{also}" else each for each in text)


def _item(item: Item) -> str:
    from torchmatrix.report.exports.markdown import code  # It brings all of a run's reports.

    places = [*map(code, item.places[:_MOST_PLACES])]
    places += [f"and {len(item.places) - len(places)} more"] if item.places[len(places) :] else []
    head = " ".join(filter(None, [code(item.name), code(item.text), *places]))
    grade = f" ({item.evidence})" if item.evidence else ""
    return "\n".join([f"- {head}{grade}", *(f"  - {code(line)}" for line in item.details)])


def _within(lines: list[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            return [*lines[:count], f"- and {len(lines) - count} more, in the JSON"]
    return lines
