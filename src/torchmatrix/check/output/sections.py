"""A check as headed lists, which the text and the Markdown both show."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torchmatrix import errors
from torchmatrix.check.model import Check
from torchmatrix.findings import Finding, Unchecked

_MOST_PLACES = 6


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
    # Whether it is something to read now.
    is_urgent: bool = False


def headline(check: Check) -> str:
    """The answer in one line."""
    breaks = check.open_breaks
    certain = len({each.id for each in breaks if each.certain})
    possible = len({each.id for each in breaks if not each.certain})
    unchecked = len(check.open_unchecked)
    if check.exit_code == errors.FINDING:
        counts = {"found": certain, "that may apply": possible, "unchecked": unchecked}
        return "Breaks: " + ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    if check.exit_code == errors.COULD_NOT_TELL:
        return f"Could not tell: no break was found, with {unchecked} unchecked"
    which = "unaccepted " if check.breaks else ""
    return f"No {which}break was found" if check.ran else f"No {which}break is known"


def sections(check: Check) -> Iterator[Section]:
    """The lists that are not empty, in the order in which they are shown."""
    breaks = check.open_breaks
    every = [
        Section("Versions that change", [Item("", str(move)) for move in check.moves], True),
        Section("Breaks", items([each for each in breaks if each.certain], True), True),
        Section("May break", items([each for each in breaks if not each.certain], True), True),
        Section("Could not be checked", unchecked_items(check), True),
        Section("New deprecation warnings", items(check.deprecations)),
        Section("Fixed by the upgrade", items(check.fixes)),
        Section("Fails on both stacks", items(check.existing)),
        Section(
            "Accepted",
            items([each for each in check.breaks if each.accepted])
            + [_unchecked(each) for each in check.unchecked if each.accepted],
        ),
        Section(
            "Known failures that nothing in your code or its imports triggers",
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


def items(findings: Sequence[Finding], in_full: bool = False) -> list[Item]:
    """Group the findings into one item for each message, with all its places."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for each in findings:
        groups.setdefault((each.id, each.message), []).append(each)
    found = []
    for first, *others in groups.values():
        places = [str(each.location) for each in (first, *others) if each.location]
        if more := places[_MOST_PLACES:]:
            places[_MOST_PLACES:] = [f"{len(more)} more"]
        details = [first.detail, *first.advice] if in_full else []
        details = [line for line in details if line]
        found.append(Item(first.id, first.message, places, first.evidence or "", details))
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


def _in_lines(ids: Sequence[str]) -> list[str]:
    return textwrap.wrap(", ".join(ids), 94, break_on_hyphens=False, break_long_words=False)


def _unchecked(each: Unchecked) -> Item:
    return Item(each.what, each.message, [str(each.location)] if each.location else [])
