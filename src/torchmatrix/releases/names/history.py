"""The story of one name, or of one of its keywords, over a package's releases."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

from torchmatrix.releases.names import moves
from torchmatrix.releases.names.model import Entry
from torchmatrix.releases.names.view import Found, View
from torchmatrix.versions import is_same, minor, release

# A default that was too long to keep, or a constant whose value is not indexed.
_HIDDEN_DEFAULT = re.compile(r"\.\.\.|([a-z_]+\.)*[A-Z_][A-Z_0-9]+")


class Change(NamedTuple):
    """What a release changed of a name."""

    version: str
    message: str


@dataclass(frozen=True)
class History:
    """Where a name works. One that is there only to say that it was removed does not."""

    name: str
    package: str
    # For each indexed release, oldest first, whether it has the name. None where that is not known.
    presence: Mapping[str, bool | None]
    moved_to: str | None = None
    # Whether that is the same definition at a new address, rather than a replacement.
    is_only_moved: bool = False
    changes: Sequence[Change] = field(default_factory=list)

    @property
    def ranges(self) -> list[tuple[str, str | None]]:
        """The first and the last release of each run that has it. The newest is given as None."""
        return self.runs_where(True)

    def runs_where(self, answer: bool | None) -> list[tuple[str, str | None]]:
        """As `ranges`, for the releases that have this answer."""
        versions = list(self.presence)
        runs = [list(run) for has, run in groupby(versions, self.presence.get) if has is answer]
        return [(run[0], None if run[-1] == versions[-1] else run[-1]) for run in runs]

    def has(self, version: str) -> bool | None:
        """Whether a version has it, going by its minor release if need be. None if not known."""
        indexed = answering(self.package, version, self.presence)
        return self.presence[indexed] if indexed else None


def answering(package: str, version: str, indexed: Iterable[str]) -> str | None:
    """The release itself, else the nearest earlier patch of its minor release, else the first."""
    wanted, series = release(package, version), minor(version)
    alike = [it for it in indexed if minor(it) == series]
    same = [it for it in alike if is_same(package, it, version)]
    earlier = [it for it in alike if release(package, it) <= wanted]
    return next(iter(same or earlier[-1:] or alike), None)


def history_of(name: str, package: str, views: Mapping[str, View]) -> History:
    """Follow a name through the views of a package's releases."""
    found = {version: view.find(name) for version, view in views.items()}
    presence = {version: _works(it, views[version]) for version, it in found.items()}
    changes = [
        Change(new, message)
        for old, new in pairwise(views)
        if presence[old]
        for message in _changes(found[old], views[old], found[new], views[new])
    ]
    move = move_within(name, list(views.values()))
    return History(name, package, presence, move and move.to, bool(move and move.is_same), changes)


def move_within(name: str, views: Sequence[View]) -> moves.Move | None:
    """Where a name is in the last of these releases, if only earlier ones have it."""
    last = _last_having(name, views)
    if last is None or last == len(views) - 1:
        return None
    return _move_to(name, views[last], views[last + 1 :])


def _last_having(name: str, views: Sequence[View]) -> int | None:
    newest_first = reversed(range(len(views)))
    return next((at for at in newest_first if _works(views[at].find(name), views[at])), None)


def _move_to(name: str, before: View, later: Sequence[View]) -> moves.Move | None:
    """Where a name is in the last of the later releases. It may have moved more than once."""
    first = moves.move_of(name, before, later[0])
    if not first:
        return moves.advice_for(name, before, later[-1])
    if not later[-1].has(first.to.partition(".")[0]):
        return first
    last = _last_having(first.to, later)
    if last is None or last == len(later) - 1:
        return first
    second = _move_to(first.to, later[last], later[last + 1 :])
    return second and second._replace(is_same=first.is_same and second.is_same)


def keyword_history(name: str, keyword: str, package: str, views: Mapping[str, View]) -> History:
    """Follow one keyword. Where `**kwargs` would take it without naming it, nothing is known."""
    presence: dict[str, bool | None] = {}
    defaults = {}
    for version, view in views.items():
        found = view.find(name)
        told = view.examine(found, 0, [keyword], is_complete=False)
        presence[version] = _works(found, view) and (
            None
            if told.get("absorbed") or not told.get("has_signature")
            else not told.get("refused")
        )
        defaults[version] = view.defaults(found).get(keyword)
    working = [version for version in views if presence[version]]
    changes = [
        Change(new, _new_default(keyword, was, now))
        for old, new in pairwise(views)
        if (was := defaults[old]) and (now := defaults[new]) and was != now
    ]
    newest, renamed = list(views)[-1], None
    if working and working[-1] != newest:
        named = [it for it in working if defaults[it]] or working
        renamed = moves.new_keyword(
            keyword, name, views[named[0]], views[working[-1]], views[newest]
        )
    return History(name, package, presence, renamed, changes=changes)


def _works(found: Found, view: View) -> bool | None:
    if found.state == "unknown" or not found.is_followed:
        return None
    return found.state == "found" and not view.removal(found)


def _changes(old: Found, before: View, new: Found, after: View) -> Iterator[str]:
    if error := after.removal(new):
        yield f"It only raises {error}"
    if not _works(new, after):
        return
    if (warnings := after.warnings(new)) and not before.warnings(old):
        yield f"It is deprecated: {warnings[0]}"
    was, now = before.receivers(old), after.receivers(new)
    # A stub, a docstring and a source file word the same parameters differently.
    origins = {_origin_of(it.entry) for it in (*was[:1], *now[:1])}
    if was and now and was != now and len(origins) == 1:
        is_open = re.search(r"\*\w", now[-1].entry.signatures[-1]) is not None
        unstated = "..." if now[0].entry.is_compiled else ""  # A stub may leave a default out.
        yield from _new_parameters(
            before.defaults(old, unstated), after.defaults(new, unstated), is_open
        )
        warned = dict(was[0].entry.deprecations)
        for keyword, text in now[0].entry.deprecations:
            if keyword and keyword not in warned:
                yield f"{keyword}= is deprecated: {text}"


def _origin_of(entry: Entry) -> str:
    return "source" if not entry.is_compiled else "docstring" if entry.is_generated else "stub"


def _new_parameters(was: Mapping[str, str], now: Mapping[str, str], is_open: bool) -> Iterator[str]:
    if lost := [name for name in was if name not in now]:
        yield f"It {'no longer names' if is_open else 'lost'} {_listed(lost)}."
    if gained := [
        f"{name}={it}" if it not in ("", "...") else name
        for name, it in now.items()
        if name not in was
    ]:
        yield f"It gained {_listed(gained)}."
    for name in (name for name in was if name in now and was[name] != now[name]):
        if not now[name]:
            yield f"{name} has no default any more."
        elif was[name] and not any(map(_HIDDEN_DEFAULT.fullmatch, (was[name], now[name]))):
            yield _new_default(name, was[name], now[name])


def _new_default(name: str, was: str, now: str) -> str:
    return f"The default of {name} changed from {was} to {now}."


def _listed(parameters: Sequence[str]) -> str:
    return f"the parameter{'s' if parameters[1:] else ''} {', '.join(parameters)}"
