"""A release's notes in words: one outline, which the terminal, Markdown, page and feed all show.

In its texts, backticks mark code.
"""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import TextWrapper
from typing import TypeVar

from packaging.version import Version

from torchmatrix.results.release_notes import BrokenPackage, FailingUse, Measurement, Notes, Removal
from torchmatrix.versions import release
from torchmatrix_probe.redaction import printable

_Each = TypeVar("_Each")
_NAMED, _CAUSES, _LINES, _IN_A_LINE = 3, 2, 10, 6
# GitHub refuses a pull request whose body is longer than 65,536 characters.
_FOLDED_IN_MARKDOWN = 40
_STATUSES = {
    "works": "passes its checks",
    "partly": "fails some of its checks",
    "broken": "is broken",
    "uninstallable": "cannot be installed",
}


@dataclass(frozen=True)
class Item:
    """One line of a list, and the lines under it."""

    text: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """A list with a title. A folded one is shown on request."""

    title: str
    items: Sequence[Item]
    is_folded: bool = False


@dataclass(frozen=True)
class Outline:
    """All that is said of one release."""

    release: str
    date: str
    headline: str
    summary: str
    sections: Sequence[Section]


def outline_of(notes: Notes) -> Outline:
    """Who breaks and why comes first, and the long lists are folded."""
    wholly = [it for it in notes.broken if _is_stopped(it, notes)]
    partly = [it for it in notes.broken if it not in wholly]
    told = [cell for it in notes.broken for cell in _cells_of(it.name, it.version, notes)]
    worse = [it for it in notes.cells if it.is_worse and it not in told]
    lines = [
        Item(f"`{use.file}:{use.line}`: {_cause(use)}") for it in notes.broken for use in it.uses
    ]
    defaults = [
        Item(f"`{it.function}`: `{it.parameter}` is now {_code(it.now)}, and was {_code(it.was)}.")
        for it in notes.defaults
    ]
    sections = [
        Section("Packages that break", [_package(it, notes) for it in wholly]),
        Section("Packages that break in places (inferred)", list(_in_places(partly, notes))),
        *_with_a_fold("Cells of the grid that got worse (measured)", _cells(worse, notes)),
        *_with_a_fold("Names removed (from the index)", _removals(notes.removed)),
        *_with_a_fold("Defaults changed (from the index)", defaults),
        Section(f"Every line that breaks (inferred): {len(lines)}", lines, is_folded=True),
        Section(
            f"Private or obscure names removed: {len(notes.obscure):,}",
            _removals(notes.obscure),
            is_folded=True,
        ),
        Section("What was checked", list(map(Item, _basis(notes)))),
    ]
    return Outline(
        notes.release,
        notes.date,
        _headline(notes, wholly, partly, worse),
        _summary(notes),
        [it for it in sections if it.items],
    )


def as_text(notes: Notes, verbose: bool = False) -> str:
    """For a terminal. Without `verbose`, a folded section shows only its title."""

    def line(text: str, indent: int) -> str:
        plain, first, rest = text.replace("`", ""), " " * indent, " " * (indent and indent + 2)
        wrapper = TextWrapper(100, first, rest, break_long_words=False, break_on_hyphens=False)
        return wrapper.fill(plain)

    outline = outline_of(notes)
    lines = [line(outline.headline, 0), line(outline.summary, 0)]
    for section in outline.sections:
        if section.is_folded and not verbose:
            lines += ["", f"{section.title} (--verbose lists them)"]
            continue
        lines += ["", section.title]
        for item in section.items:
            lines += [line(item.text, 2), *(line(it, 6) for it in item.details)]
    return printable("\n".join(lines))


def as_markdown(notes: Notes) -> str:
    """For the body of a pull request. Folded lists are cut short."""

    def inline(text: str) -> str:
        return _marked_up(
            text, lambda it: re.sub(r"([\\`*_\[\]<>&|~#])", r"\\\1", it), "`{}`".format
        )

    outline = outline_of(notes)
    blocks = [f"## {inline(outline.headline)}", inline(outline.summary)]
    for section in outline.sections:
        items = section.items[:_FOLDED_IN_MARKDOWN] if section.is_folded else section.items
        listed = "\n".join(
            "\n".join([f"- {inline(it.text)}", *(f"  - {inline(each)}" for each in it.details)])
            for it in items
        )
        if section.items[len(items) :]:
            listed += f"\n\n`torchmatrix lookup --breaks {notes.package}=={notes.version} -v`"
            listed += " lists the rest."
        if section.is_folded:
            blocks += [f"<details><summary>{escape(section.title)}</summary>", listed, "</details>"]
        else:
            blocks += [f"### {section.title}", listed]
    return "\n\n".join(blocks) + "\n"


def as_html(outline: Outline) -> str:
    """For the feed, whose readers cannot fold: a folded section shows only its title."""

    def inline(text: str) -> str:
        return _marked_up(text, escape, lambda it: f"<code>{escape(it)}</code>")

    def listed(rows: Iterable[str]) -> str:
        return f"<ul>{items}</ul>" if (items := "".join(f"<li>{it}</li>" for it in rows)) else ""

    return f"<p>{inline(outline.summary)}</p>" + "".join(
        f"<p>{escape(section.title)} (the page lists them)</p>"
        if section.is_folded
        else f"<h2>{escape(section.title)}</h2>"
        + listed(inline(it.text) + listed(map(inline, it.details)) for it in section.items)
        for section in outline.sections
    )


def _marked_up(text: str, words: Callable[[str], str], as_code: Callable[[str], str]) -> str:
    parts = re.split(r"`([^`]+)`", " ".join(printable(text).split()))
    return "".join(as_code(it) if at % 2 else words(it) for at, it in enumerate(parts))


def _headline(
    notes: Notes,
    wholly: Sequence[BrokenPackage],
    partly: Sequence[BrokenPackage],
    worse: Sequence[Measurement],
) -> str:
    whole, parts = [it.name for it in wholly], [it.name for it in partly]
    older: list[str] = []
    for cell in (it for it in worse if it.subject != notes.package):
        own, then = cell.pins[cell.subject], notes.read.get(cell.subject, "0")
        is_older = release(cell.subject, own) < release(cell.subject, then)
        (older if is_older else parts if cell.status == "partly" else whole).append(cell.subject)
    groups = {
        "": whole,
        "parts of ": [it for it in parts if it not in whole],
        "older releases of ": [it for it in older if it not in (*whole, *parts)],
    }
    said = [
        lead + _listed(list(dict.fromkeys(it)), 3 if lead else 6)
        for lead, it in groups.items()
        if it
    ]
    if said:
        last = f"and {said[-1]}" if said[1:] else said[-1]
        return f"{notes.release} breaks {'; '.join([*said[:-1], last])}."
    if own_cells := [it for it in worse if it.subject == notes.package]:
        return f"{notes.release} has new failures with {_versions(own_cells, notes)}."
    return f"{notes.release}: no break was found in the packages around it."


def _summary(notes: Notes) -> str:
    worse = sum(it.is_worse for it in notes.cells)
    grid = f"{_counted(worse, 'cell')} of the grid got worse"
    is_final = not Version(notes.version).is_prerelease
    kind = "It was released on" if is_final else "It is a pre-release, of"
    return (
        f"{kind} {notes.date}. Since {notes.previous}, "
        f"{_counted(len(notes.removed), 'well-known name')} went, "
        f"{_counted(len(notes.defaults), 'default')} changed, "
        f"and {grid if notes.compared else 'the grid has nothing to compare'}."
    )


def _cells_of(name: str, version: str, notes: Notes) -> list[Measurement]:
    return [it for it in notes.cells if it.subject == name and it.pins[name] == version]


def _is_stopped(package: BrokenPackage, notes: Notes) -> bool:
    """A measurement decides. Without one, it takes a main module that does not import."""
    if cells := _cells_of(package.name, package.version, notes):
        return any(it.status == "broken" for it in cells)
    return any(it.count(".") < 2 and "._" not in it for it in package.modules)


def _package(package: BrokenPackage, notes: Notes) -> Item:
    cells = _cells_of(package.name, package.version, notes)
    details = [f"Measured: it {_result(it, notes)}" for it in cells[-1:]]
    causes = list(_grouped(package.uses, _cause).items())
    for cause, uses in causes[:_CAUSES]:
        places = _listed([f"`{it.file}:{it.line}`" for it in uses], 2)
        details.append(f"Inferred: {cause}, at {places}.")
    if rest := sum(len(uses) for _, uses in causes[_CAUSES:]):
        details.append(f"Inferred: other causes break {_counted(rest, 'more line')}.")
    modules = [f"`{it}`" for it in package.modules]
    effect = f"cannot import {_listed(modules)}" if modules else "fails when it is used"
    others = list(dict.fromkeys(it.through for it in package.uses if it.through))
    how = "through" if all(it.through for it in package.uses) else "in part through"
    through = f", {how} {_listed(others)}" if others else ""
    title = f"{package.name} {package.version} {effect}{through}."
    return Item(title, [*details, *_mending(package, notes)])


def _in_places(packages: Sequence[BrokenPackage], notes: Notes) -> Iterator[Item]:
    """A line for each. The grid's checks seldom reach these places, so most still pass."""
    passing = []
    for package in packages:
        first, *rest = package.uses
        more = f", and {_counted(len(rest), 'more line')}" if rest else ""
        cells = _cells_of(package.name, package.version, notes)
        failed = [f"Measured: it {_result(it, notes)}" for it in cells if it.status != "works"]
        passing += [package.name] if cells and not failed else []
        place = f"`{first.file}:{first.line}`{more}"
        text = f"{package.name} {package.version}: {_cause(first)}, at {place}."
        yield Item(text, [*failed[-1:], *_mending(package, notes)])
    if passing:
        yield Item(f"Measured: the grid's checks still pass for {_listed(passing, len(passing))}.")


def _mending(package: BrokenPackage, notes: Notes) -> list[str]:
    later = _cells_of(package.name, package.mended_in, notes)
    seen = f" Measured: it {_result(later[-1], notes)}" if later else ""
    return [f"Release {package.mended_in} has no such line.{seen}"] if package.mended_in else []


def _cause(use: FailingUse) -> str:
    message = re.sub(r"[\w@.]*[_.@]\w+|\w+=", r"`\g<0>`", use.message.replace("`", ""))
    return f"{message} (a break in {use.through})" if use.through else message


def _result(cell: Measurement, notes: Notes) -> str:
    past = {
        None: f", and was not measured on {notes.previous}",
        "works": f", and worked on {notes.previous}",
    }.get(cell.was, f", and had failures on {notes.previous} too")
    told = f"{_STATUSES[cell.status]} on {notes.package} {cell.pins[notes.package]}"
    return f"{told}." if cell.status == "works" else f"{told}{past}: {_code(cell.error)}"


def _cells(worse: Sequence[Measurement], notes: Notes) -> list[Item]:
    groups = _grouped(worse, lambda it: (it.subject, it.status, it.pins[notes.package], it.error))
    return [
        Item(
            f"{notes.package} {cells[0].pins[notes.package]} with {_versions(cells, notes)} "
            f"{_STATUSES[cells[0].status]}.",
            [_code(cells[0].error)] if cells[0].error else [],
        )
        for cells in groups.values()
    ]


def _versions(cells: Sequence[Measurement], notes: Notes) -> str:
    """The cells' other pins, such as `torch 2.4.1 and 2.5.1`."""
    said = []
    for name in dict.fromkeys(name for it in cells for name in it.pins if name != notes.package):
        own = list(dict.fromkeys(it.pins[name] for it in cells if name in it.pins))
        span = f"{len(own)} releases of {name} between {own[0]} and {own[-1]}"
        said.append(span if own[_NAMED:] else f"{name} {_listed(own)}")
    return " and ".join(said)


def _removals(removals: Sequence[Removal]) -> list[Item]:
    """Names of one module that went the same way share a line. Those that moved come first."""

    def fate(it: Removal) -> str:
        if not it.moved_to:
            return ""
        if not it.is_only_moved:
            return f": replaced by `{it.moved_to}`"
        return f": now {'only the private ' if '._' in it.moved_to else ''}`{it.moved_to}`"

    def parent(it: Removal) -> str:
        return it.name.partition("(")[0] if "(" in it.name else it.name.rpartition(".")[0]

    items = []
    ordered = sorted(removals, key=lambda it: not it.moved_to)
    for same in _grouped(ordered, lambda it: (parent(it), fate(it))).values():
        bare = [f"`{it.name.removeprefix(parent(it)).strip('.()')}`" for it in same]
        for start in range(0, len(bare), _IN_A_LINE):
            names = f"{', '.join(bare[start : start + _IN_A_LINE])} of `{parent(same[0])}`"
            items.append(Item(f"{names if same[1:] else f'`{same[0].name}`'}{fate(same[0])}"))
    return items


def _with_a_fold(title: str, items: Sequence[Item]) -> Iterator[Section]:
    yield Section(title, items[:_LINES])
    yield Section(
        f"{title}: {_counted(len(items[_LINES:]), 'more line')}", items[_LINES:], is_folded=True
    )


def _basis(notes: Notes) -> Iterator[str]:
    yield (
        f"Measured: {_counted(notes.compared, 'cell')} of the grid ran on both releases, on a CPU."
        + (
            f" {_counted(notes.failing_without_a_past, 'broken cell')} had no earlier measurement."
            if notes.failing_without_a_past
            else ""
        )
    )
    yield (
        f"Inferred: the source of {_counted(len(notes.read), 'package')}, each at its newest "
        f"release of that day, was looked up in the index of names and not run"
        + (f": {', '.join(notes.read)}." if notes.read else ".")
    )
    for name, requirement in notes.held_back.items():
        yield f"Not read: {name} requires {_code(requirement)}, so pip will not install the two."
    yield from (f"Not read: {name}, because {why}." for name, why in notes.unread.items())


def _grouped(
    items: Iterable[_Each], key: Callable[[_Each], Hashable]
) -> dict[Hashable, list[_Each]]:
    groups: dict[Hashable, list[_Each]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _listed(words: Sequence[str], most: int = _NAMED) -> str:
    shown = [*words[:most], f"{len(words) - most} more"] if words[most + 1 :] else words
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _counted(count: int, noun: str) -> str:
    return f"{f'{count:,}' if count else 'no'} {noun}{'s' if count > 1 else ''}"


def _code(text: str) -> str:
    return "`{}`".format(text.replace("`", "'")) if text else "no message"
