"""A check as a verdict and headed lists, which the text and the Markdown both show."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from torchmatrix.check.model import Check, Move, counted
from torchmatrix.check.output.mending import how_to_mend, offer, what_was_mended
from torchmatrix.findings import Finding, Unchecked

_MOST_MOVES = 5

# What is said under a finding. `fix` adds to `brief` what --fix can and cannot do about it.
Details = Literal["none", "brief", "fix", "all"]


@dataclass(frozen=True)
class Item:
    """One entry of a list."""

    name: str
    text: str
    places: Sequence[str] = ()
    evidence: str = ""
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """A list and its heading."""

    title: str
    items: Sequence[Item]


def headline(check: Check) -> str:
    """The verdict in one line, without its full stop."""
    subject = _subject(check)
    doubts = [
        f"{count} {what}"
        for what, count in (
            ("to review", len(items(check.to_review))),
            ("unchecked", len(check.open_unchecked)),
        )
        if count
    ]
    if check.verdict == "breaks":
        places = {e.location.whole_line if e.location else e.id for e in check.sure_breaks}
        more = f", with {' and '.join(doubts)}" if doubts else ""
        return f"{subject} breaks this project in {counted(len(places), 'place')}{more}" + offer(
            check
        )
    if check.verdict == "could not tell":
        return f"Could not tell whether {subject} is safe: {' and '.join(doubts)}{offer(check)}"
    accepted = len(_accepted(check))
    more = f", apart from {counted(accepted, 'accepted finding')}" if accepted else ""
    return f"{subject} is safe as far as was checked{more}"


def reasons(check: Check, details: Details) -> Iterator[Section]:
    """The lists that decide the verdict and are not empty."""
    every = [
        Section("Breaks", items(check.sure_breaks, details)),
        Section("To review", items(check.to_review, details)),
        Section("Unchecked", unchecked_items(check)),
    ]
    return (section for section in every if section.items)


def closing_lines(check: Check) -> list[str]:
    """What else has to move, what the verdict rests on, and what was and was not checked."""
    forced = [_arrow(move) for move in check.moves if move.cause == "forced"]
    if more := forced[_MOST_MOVES:]:
        forced[_MOST_MOVES:] = [f"and {len(more)} more"]
    lines = [f"These must move too: {', '.join(forced)}."] if forced else []
    if failing := items([each for each in check.existing if each.certain]):
        named = ", ".join(" at ".join([item.name, *item.places[:1]]) for item in failing[:3])
        rest = f", and {len(failing) - 3} more" if failing[3:] else ""
        lines.append(f"Failing on the current stack as well: {named}{rest}.")
    scope = [
        f"{label} {_in_a_row(parts)}."
        for label, parts in (("Checked", check.checked), ("Not checked:", check.not_checked))
        if parts
    ]
    return [*what_was_mended(check), *lines, *check.notes, *([" ".join(scope)] if scope else [])]


def background(check: Check) -> Iterator[Section]:
    """The lists that do not bear on the verdict and are not empty."""
    every = [
        Section("Mended", items(check.mending.code if check.mending else [])),
        Section("Versions that change", [Item("", str(move)) for move in check.moves]),
        Section("New deprecation warnings", items(check.deprecations)),
        Section("Fixed by the upgrade", items(check.fixes)),
        Section("Fails on both stacks", items(check.existing)),
        Section("Cleared, as they ran with equal numbers", items(check.cleared)),
        Section("Accepted", _accepted(check)),
        Section(
            "Known failures that nothing in your code was seen to trigger",
            [Item("", line) for line in _in_lines([each.id for each in check.folded])],
        ),
        Section(
            "Imported, but listed in no file of requirements",
            [Item(each.package, "", [f"{each.file}:{each.line}"]) for each in check.unpinned],
        ),
        Section("Assumed", [Item("", line) for line in check.assumptions]),
        Section("Examined", [Item("", line) for line in check.examined]),
    ]
    return (section for section in every if section.items)


def items(findings: Sequence[Finding], details: Details = "none") -> list[Item]:
    """Group the findings into one item for each message, with all its places."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for each in findings:
        groups.setdefault((each.id, each.message), []).append(each)
    found = []
    for first, *others in groups.values():
        places = dict.fromkeys(str(each.location) for each in (first, *others) if each.location)
        fixes = [f"{'or' if n else 'fix'}: {text}" for n, text in enumerate(first.advice)]
        why = [first.detail] if details == "all" else []
        lines = (
            []
            if details == "none"
            else [*first.effects, *why, *(fixes if details == "all" else fixes[:1])]
        )
        lines += how_to_mend([first, *others]) if details in ("fix", "all") else []
        evidence = "" if details in ("brief", "fix") else first.evidence or ""
        found.append(Item(first.id, first.message, [*places], evidence, [*filter(None, lines)]))
    return found


def unchecked_items(check: Check) -> list[Item]:
    """The unchecked entries. Those that share a reason are listed under it."""
    groups: dict[str, list[Unchecked]] = {}
    for each in check.open_unchecked:
        groups.setdefault(each.why, []).append(each)
    return [
        Item("", why, details=_in_lines([each.what for each in same]))
        if same[1:] and not same[0].file
        else _unchecked(each)
        for why, same in groups.items()
        for each in (same if same[0].file else same[:1])
    ]


def _subject(check: Check) -> str:
    """The move that was asked for. When none was, the versions that were judged."""
    asked = [_arrow(move) for move in check.moves if move.cause == "asked"]
    if asked:
        return ", ".join(asked[:3]) + (f" and {len(asked) - 3} more" if asked[3:] else "")
    held = check.candidate | check.assumed
    core = [f"{name} {held[name]}" for name in ("torch", "transformers") if name in held]
    return " with ".join(core) or "this stack"


def _in_a_row(parts: Sequence[str]) -> str:
    return " and ".join(parts) if not parts[2:] else f"{', '.join(parts[:-1])}, and {parts[-1]}"


def _arrow(move: Move) -> str:
    before = f"{move.before} -> " if move.before else ""
    return f"{move.name} {before}{move.after or 'none'}"


def _accepted(check: Check) -> list[Item]:
    unchecked = [_unchecked(each) for each in check.unchecked if each.accepted]
    return items([each for each in check.breaks if each.accepted]) + unchecked


def _in_lines(ids: Sequence[str]) -> list[str]:
    return textwrap.wrap(", ".join(ids), 80, break_on_hyphens=False, break_long_words=False)


def _unchecked(each: Unchecked) -> Item:
    return Item(each.what, each.message, [str(each.location)] if each.location else [])
