"""Look each use up on both sides of a move, and say what differs."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from torchmatrix.check.model import BEYOND_THE_MAP, Check, counted
from torchmatrix.check.uses import (
    changed_defaults,
    constructors,
    dropped_keywords,
    moved_arguments,
    overrides,
    script_options,
    trainer_needs,
    wording,
)
from torchmatrix.check.uses.version_checks import compare_gates
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding, Location, Unchecked, once_per_line
from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix.project.code.model import INSTANCE, Lookup, Scan, Use
from torchmatrix.releases.names import NameIndex
from torchmatrix.uses.guard_evaluation import VersionFacts
from torchmatrix.uses.indexed import Releases, known_names
from torchmatrix.uses.lookups import Answer, EnvironmentFacts, lookups_in
from torchmatrix.uses.outcomes import Outcome, Side, outcomes_on
from torchmatrix_probe import DEFAULT_TIMEOUT

_MOST_NAMED = 3


class Source(Protocol):
    """What can be asked about names: a real environment, or the index of releases."""

    def look_up(self, lookups: Iterable[Lookup], project: Path, limit: float) -> EnvironmentFacts:
        """Answer each lookup."""


@dataclass
class Comparison:
    """How the project's uses differ between two environments."""

    current: Side | None
    candidate: Side
    # For each imported module, the distributions that provide it, or are likely to.
    distributions: Mapping[str, Sequence[str]]
    # The imported modules that neither side has, leaving out those that may be the project's.
    absent: Sequence[str]
    breaks: list[Finding] = field(default_factory=list)
    fixes: list[Finding] = field(default_factory=list)
    deprecations: list[Finding] = field(default_factory=list)
    # Broken on both sides.
    existing: list[Finding] = field(default_factory=list)
    # They fail on the candidate only, and the project catches the error.
    caught: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)

    @property
    def loaded(self) -> set[str]:
        """The top-level modules that the project's imports load, on either side."""
        sides = filter(None, [self.current, self.candidate])
        return {name for side in sides for it in side.facts.answers.values() for name in it.loaded}

    def add_to(self, check: Check) -> None:
        """Put the findings in a check's answer, and say what was and was not looked up."""
        check.breaks += self.breaks
        check.fixes += self.fixes
        check.existing += self.existing
        check.deprecations += self.deprecations
        check.unchecked += self.unchecked
        side = self.candidate
        uses = zip(side.uses, side.outcomes, strict=True)
        known = [use for use, it in uses if it.answer.state not in ("absent", "unindexed")]
        if known:
            files = {use.file for use in known}
            check.checked.append(f"{counted(len(known), 'use')} in {counted(len(files), 'file')}")
        unknown = {
            it.route[0] for it, told in side.facts.answers.items() if told.state == "unindexed"
        }
        unknown -= {use.lookup.route[0] for use in known}
        if modules := sorted(unknown & self.distributions.keys() - {*self.absent}, key=str.lower):
            more = f" and {len(modules) - _MOST_NAMED} more" if modules[_MOST_NAMED:] else ""
            check.not_checked.append(f"{', '.join(modules[:_MOST_NAMED])}{more} (not in the index)")


def compare(
    scan: Scan,
    current: Source | None,
    candidate: Source,
    knowledge: Knowledge,
    limit: float = DEFAULT_TIMEOUT,
    names: NameIndex | None = None,
) -> Comparison:
    """Look every use up in both environments. `limit` is the seconds that one import may take.

    With no current environment, all that fails on the candidate is a break.
    """
    lookups = lookups_in(scan)
    before = current.look_up(lookups, scan.root, limit) if current else None
    after = candidate.look_up(lookups, scan.root, limit)
    sides = [after, before] if before else [after]
    absent = [
        module
        for module, use in scan.modules.items()
        if all(side.answers[use.lookup].state == "absent" for side in sides)
    ]
    distributions = {
        module: sorted({name for side in sides for name in side.distributions.get(module, ())})
        or likely_distributions(module)
        for module in scan.modules
        if module not in absent or module not in scan.maybe_own
    }
    absent = [module for module in absent if module in distributions]
    names = names or known_names()
    now = outcomes_on(before, after, scan, knowledge, names) if before else None
    then = outcomes_on(after, before, scan, knowledge, names)
    result = Comparison(now, then, distributions, absent, unchecked=list(scan.unread))
    gates = compare_gates(scan, before or VersionFacts({}), after, after.evidence, knowledge)
    result.breaks, result.fixes, result.existing = gates
    result.breaks += changed_defaults.findings(now, then, knowledge) if now else ()
    result.breaks += dropped_keywords.findings(now, then, knowledge)
    result.breaks += moved_arguments.findings(now, then)
    result.breaks += overrides.findings(scan, now, then)
    result.breaks += constructors.findings(now, then)
    result.breaks += script_options.findings(scan, now, then)
    guessed = candidate.guessed if isinstance(candidate, Releases) else ()
    result.breaks += trainer_needs.findings(now, then, guessed)
    result.unchecked += _not_indexed(scan, before, after, names)
    nothing = [Outcome("unknown", Answer("unknown"))] * len(scan.uses)
    for use, old, new in zip(
        scan.uses, now.outcomes if now else nothing, then.outcomes, strict=True
    ):
        if use.lookup.route[0] in distributions or use.lookup.route[0] not in scan.modules:
            _judge(use, old, new, result, knowledge)
    result.breaks = list(_doubted_by_class(result.breaks, then))
    for found in (result.breaks, result.fixes, result.deprecations, result.existing, result.caught):
        found[:] = sorted(
            once_per_line(_one_for_each_site(found)), key=lambda it: (it.file, it.line)
        )
    firsts = {it.message: it for it in reversed(result.unchecked) if it not in scan.unread}
    result.unchecked = [*scan.unread, *reversed(firsts.values())]
    return result


def _not_indexed(
    scan: Scan, before: EnvironmentFacts | None, after: EnvironmentFacts, names: NameIndex
) -> Iterator[Unchecked]:
    """A package that the index should hold moves to a release that it lacks."""
    for module, use in scan.modules.items():
        if after.answers[use.lookup].state == "unindexed" and (name := names.package_of(module)):
            version = after.versions.get(name)
            if version and before and version != before.versions.get(name):
                why = f"the index lacks the names of {name} {version}; a run looks them up"
                yield Unchecked(f"{BEYOND_THE_MAP}[{name}]", why, location=use.location)


def _doubted_by_class(findings: list[Finding], side: Side) -> Iterator[Finding]:
    """What fails for only some of the classes that a value may have is to review."""
    states: dict[Location | None, dict[str, set[str]]] = {}
    for use, outcome in zip(side.uses, side.outcomes, strict=True):
        if use.followed and INSTANCE in use.lookup.route and outcome.answer.is_followed:
            by_name = states.setdefault(use.location, {})
            by_name.setdefault(use.lookup.route[-1], set()).add(outcome.state)
    for it in findings:
        failing = [each for each in states.get(it.location, {}).values() if "fails" in each]
        if it.certain and failing and all("works" in each for each in failing):
            yield replace(it, message=f"{it.message}, if the value has that class", certain=False)
        else:
            yield it


def _one_for_each_site(findings: list[Finding]) -> list[Finding]:
    """A value that may be of several classes gives the same finding for each."""
    firsts: dict[object, Finding] = {}
    for it in sorted(findings, key=lambda it: not it.certain):
        kind, _, name = it.id.partition("[")
        firsts.setdefault((it.location, kind, name.rpartition(".")[2]), it)
    return list(firsts.values())


def _judge(use: Use, old: Outcome, new: Outcome, result: Comparison, knowledge: Knowledge) -> None:
    def unchecked(message: str) -> None:
        result.unchecked.append(Unchecked("code", message, location=use.location))

    module = use.lookup.route[0]
    if new.state == "fails" and module in result.absent:
        unchecked(f"{module} is not installed, so its uses were not looked up")
    elif new.state == "fails" and old.state == "fails" and _is_alike(old.answer, new.answer):
        result.existing.append(wording.failure(use, new, result.candidate, knowledge))
        if new.answer.state == "broken" or use.lookup.modules > new.answer.at:
            name = wording.failed_name(use, new.answer)
            unchecked(f"{name} does not import on the candidate, nor does the code that needs it")
    elif new.state == "fails":
        result.breaks.append(wording.failure(use, new, result.candidate, knowledge))
    elif new.state == "unknown":
        name = wording.failed_name(use, new.answer)
        unchecked(f"{name} could not be looked up: {new.answer.error}")
    elif new.state == "may fail" and old.state != "may fail":
        finding = wording.failure(use, new, result.candidate, knowledge)
        message = f"{finding.message}, if this code runs: its guard could not be worked out"
        result.breaks.append(replace(finding, message=message, certain=False))
    elif new.state == "caught" and old.state == "works":
        result.caught.append(wording.failure(use, new, result.candidate, knowledge))
    elif (
        old.state == "fails" and old.answer.state != "absent" and new.state in ("works", "skipped")
    ):
        result.fixes.append(
            wording.failure(use, old, result.current or result.candidate, knowledge)
        )
    if new.state == "works":
        result.deprecations += wording.deprecations(use, old.answer, new.answer)


def _is_alike(old: Answer, new: Answer) -> bool:
    """What is broken already can break in one more way, which mending the first would reveal."""
    if not set(new.refused) <= set(old.refused):
        return old.state != "refused"
    if new.state != "broken":
        return old.state != "absent" or new.state == "absent"
    before, after = (re.sub(r"\(?/\S+", "", it.error.partition("\n")[0]) for it in (old, new))
    return before == after
