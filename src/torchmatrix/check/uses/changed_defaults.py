"""Calls that leave out a parameter whose default the move changes."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from torchmatrix.check.model import at_use
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding
from torchmatrix.project.code.model import Lookup, Use
from torchmatrix.releases.names import View
from torchmatrix.uses import matching_failures
from torchmatrix.uses.outcomes import Side

# Defaults that stand for "decided in the body", where a signature cannot show what changed.
_PLACEHOLDERS = (None, Ellipsis, "warn", "deprecated", "auto", "")
# They change what is printed, or how fast it goes.
_OF_NO_CONSEQUENCE = re.compile(
    r"verbose|pretty|progress|log_level\w*|max_shard_size|foreach|fused|inplace|check_device"
)


def findings(current: Side, candidate: Side, knowledge: Knowledge) -> Iterator[Finding]:
    """One to review for each such call and parameter, unless a known failure is about it."""
    changes: dict[Lookup, list[tuple[str, str, str]]] = {}
    for use, old, new in zip(current.uses, current.outcomes, candidate.outcomes, strict=True):
        # With `**options`, any parameter may be passed.
        if use.call and use.lookup.is_complete and old.state == new.state == "works":
            if use.lookup not in changes:
                changes[use.lookup] = [
                    change
                    for change in changes_of(use.lookup, current.index.view, candidate.index.view)
                    if not _has_a_record(use, change[0], candidate, knowledge)
                ]
            for name, was, now in changes[use.lookup]:
                finding = at_use(
                    use.location,
                    f"default-changed[{use.name}:{name}]",
                    f"{use.name} now defaults to {name}={now}, where it was {was}",
                    f"Pass {name}={was} to keep the old behaviour, or {name}={now}.",
                    "inferred",
                )
                yield replace(finding, certain=False)


def changes_of(lookup: Lookup, before: View, after: View) -> Iterator[tuple[str, str, str]]:
    """Each parameter that a call leaves out and whose default matters, with both defaults."""
    old, new = (view.find(lookup.route, lookup.modules) for view in (before, after))
    was, now = before.defaults(old), after.defaults(new)
    changed = [name for name in was if now.get(name, was[name]) != was[name]]
    given = {*lookup.keywords, *after.parameters(new)[: lookup.positional]} if changed else ()
    for name in changed:
        values = [_value(was[name]), _value(now[name])]
        is_plain = not any(
            it is each or (each and it == each) for it in values for each in _PLACEHOLDERS
        )
        # A change of type, as from False to "no", is mostly a new spelling of the same choice.
        is_alike = type(values[0]) is type(values[1]) or {*map(type, values)} == {int, float}
        is_of_consequence = values[0] != values[1] and not _OF_NO_CONSEQUENCE.fullmatch(name)
        if is_plain and is_alike and is_of_consequence and name not in given:
            yield name, was[name], now[name]


def _value(default: str) -> object:
    """None for a name, which is mostly an enum's or a constant's spelling of the same value."""
    with suppress(ValueError, SyntaxError, TypeError):
        value = ast.literal_eval(default)
        return tuple(value) if isinstance(value, list) else value
    return None


def _has_a_record(use: Use, parameter: str, side: Side, knowledge: Knowledge) -> bool:
    spellings = side.index.spellings_of(use.lookup)
    return any(
        re.search(rf"\b{parameter}\b", failure.cause)
        and matching_failures.names(failure, spellings)
        for failure in knowledge.failures.values()
    )
