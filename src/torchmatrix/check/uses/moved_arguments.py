"""Arguments that are passed by position, to a place where another parameter now is."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from torchmatrix.check.model import at_use
from torchmatrix.findings import Finding
from torchmatrix.project.code.model import Lookup, Use
from torchmatrix.releases.names import View
from torchmatrix.uses.outcomes import Side, earlier_views

_LIFTS = re.compile(r"(?i)positional|legacy|kwonly|deprecat|transition")


def findings(current: Side | None, candidate: Side) -> Iterator[Finding]:
    """One to review for the first such argument of each call.

    With no current release, only an argument that has an earlier parameter's name shows its place.
    """
    parameters = cache(_parameters)
    olds = current.outcomes if current else [None] * len(candidate.uses)
    for use, old, new in zip(candidate.uses, olds, candidate.outcomes, strict=True):
        if not (use.call and use.lookup.positional and new.state == "works"):
            continue
        function, top = use.lookup.then(), use.lookup.route[0]
        now = parameters(candidate.index.view, function)
        if old and old.state == "fails":
            continue
        if use.lookup.positional > len(now) and _wants_keywords(candidate.index.view, function):
            message = f"{use.name} now takes only {len(now)} of its arguments by position"
            name, fix = f"arguments-changed[{use.name}]", "Pass the others by keyword."
            earlier = earlier_views(top, current, candidate)
            if any(len(parameters(it, function)) >= use.lookup.positional for it in earlier):
                yield replace(at_use(use.location, name, message, fix, "inferred"), certain=False)
            continue
        if not now:
            continue
        earlier = earlier_views(top, current, candidate)
        names = [getattr(it, "id", getattr(it, "attr", "")) for it in use.call.args]
        for at, argument in enumerate(use.call.args[: len(now)]):
            if isinstance(argument, ast.Starred):
                break
            if getattr(argument, "value", "") is None or names[at] == now[at]:
                continue
            if earlier[1:] and not names[at]:
                continue
            was = {it for view in earlier for it in parameters(view, function)[at : at + 1]}
            was = (was & {names[at]} if earlier[1:] else was) - {now[at]}
            releases = (*earlier, candidate.index.view, *candidate.index.sample_of(top))
            # Two names that no release has together are one parameter that was renamed.
            if was and any({*was, now[at]} <= {*parameters(it, function)} for it in releases):
                yield replace(_finding(use, was.pop(), now[at], now), certain=False)
                break


def _finding(use: Use, was: str, now: str, every: Sequence[str]) -> Finding:
    return at_use(
        use.location,
        f"argument-moved[{use.name}:{was}]",
        f"{use.name} now takes {now} where this call passes {was}",
        f"Pass {was}= by keyword."
        if was in every
        else "Pass the arguments that remain by keyword.",
        "inferred",
    )


def _wants_keywords(view: View, function: Lookup) -> bool:
    """Whether it has a bare `*`, and no decorator that is there to lift that.

    The lookup does not count the arguments of a function that has any decorator.
    """
    entries = [it.entry for it in view.receivers(view.find(*function[:2]))[:1]]
    return any(
        it.decorators and "*, " in it.signatures[0] and not _LIFTS.search(" ".join(it.decorators))
        for it in entries
    )


def _parameters(view: View, function: Lookup) -> list[str]:
    """None of a compiled function, whose overloads and stubs differ in their order."""
    found = view.find(function.route, function.modules)
    receivers = view.receivers(found)
    return [] if not receivers or receivers[0].entry.is_compiled else view.parameters(found)
