"""What becomes of each known failure in a move, and whether that concerns the project."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from itertools import pairwise

from torchmatrix.check.model import Check, is_accepted
from torchmatrix.evidence.judging import Judgement
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.uses.triggers import Site, Trigger
from torchmatrix_probe.records.cases import Case, KnownFailure
from torchmatrix_probe.records.conditions import as_writer
from torchmatrix_probe.runner.host import host_facts

_GRADES = ("measured", "inferred", "reported")


# Given `current` or `candidate`, the places that fit it, or None if there are none.
TriggerFinder = Callable[[KnownFailure, str], Trigger | None]
Pair = tuple[Judgement, Judgement]


def judge_both(
    cases: Iterable[Case], before: Mapping[str, str], after: Mapping[str, str], knowledge: Knowledge
) -> dict[str, Pair]:
    """Judge each case on both stacks, on this host.

    The current stack is the writer of whatever is read: a move finds its files there.
    """
    written, host = as_writer(before), host_facts(os.environ, may_run=False)

    def judge(case: Case, versions: Mapping[str, str]) -> Judgement:
        # What a case needs beside the pins that matter is only its scaffolding.
        own = replace(case, needs=[name for name in case.needs if name in versions])
        return knowledge.judge_case(own, {**versions, **host, **(written if case.reads else {})})

    return {case.id: (judge(case, before), judge(case, after)) for case in cases}


def add_known_failures(
    check: Check,
    pairs: Iterable[Pair],
    trigger_of: TriggerFinder,
    knowledge: Knowledge,
    accepted: Collection[str],
) -> None:
    """Put each known failure in the list where it belongs: once, by its plain form if possible."""

    def rank(pair: Pair) -> tuple[bool, bool]:
        """A variant that was accepted must not stand for one that was not."""
        name = pair[0].case.id
        return is_accepted(name, accepted), name != pair[0].failure.id

    listed: set[tuple[str, str]] = set()
    for before, after in sorted(pairs, key=rank):
        change, failure = _change(before, after), after.failure
        if not change or (change, failure.id) in listed:
            continue
        listed.add((change, failure.id))
        trigger = trigger_of(failure, "current" if change == "fix" else "candidate")
        if trigger and trigger.how == "unknown" and change in ("existing", "fix"):
            continue
        if trigger and change == "unknown":
            message = f"could not tell whether it fails: {after.why}"
            place = trigger.sites[0].location
            check.unchecked.append(Unchecked(after.case.id, message, location=place))
        elif trigger and trigger.how == "unknown":
            why = f"not ruled out ({trigger.sites[0].message})"
            check.unchecked.append(Unchecked(after.case.id, why, detail=failure.title))
        elif trigger:
            lists = {"break": check.breaks, "fix": check.fixes, "existing": check.existing}
            finding = _finding(before, after, knowledge)
            placed = [_at_site(finding, site) for site in trigger.sites]
            lists[change] += _not_yet_shown(placed, lists[change])
        elif change == "break":
            finding = _finding(before, after, knowledge)
            finding = replace(finding, certain=False)
            check.folded.append(_because(finding, "no code of the project fits it"))


def _not_yet_shown(placed: list[Finding], shown: list[Finding]) -> list[Finding]:
    """A doubt about a class adds nothing to the sure break that follows it, inside that class."""
    sure = [it for it in shown if placed and it.certain and it.id == placed[0].id]
    in_order = sorted([*placed, *sure], key=lambda it: (it.file or "", it.line or 0))
    told = [one for one, other in pairwise(in_order) if other in sure and one.file == other.file]
    return [it for it in placed if it.certain or it not in told]


def _change(before: Judgement, after: Judgement) -> str:
    if after.state == "fails":
        return "existing" if before.state == "fails" else "break"
    if after.state == "unknown":
        return "unknown"
    return "fix" if before.state == "fails" and after.applies else ""


def _at_site(finding: Finding, site: Site) -> Finding:
    certain = finding.certain and site.certain
    placed = replace(finding, location=site.location, certain=certain, trigger="project")
    return _because(placed, site.message)


def _because(finding: Finding, reason: str) -> Finding:
    return replace(finding, detail="; ".join(filter(None, [reason, finding.detail])))


def _finding(before: Judgement, after: Judgement, knowledge: Knowledge) -> Finding:
    failure = after.failure
    why = [after.why]
    evidence = max((each.evidence for each in (before, after) if each.applies), key=_GRADES.index)
    if before.state == "unknown":
        why.append(f"it may fail already: {before.why}")
    advice = []
    if after.state == "fails":
        advice = [each.text for each in knowledge.workarounds(failure.id)] + [*failure.advice]
        stay = "Or stay" if advice else "Stay"
        advice += [f"{stay} on {' or '.join(failure.move)}."] if failure.move else []
    variant = f" ({after.case.title.rstrip('.')})" if after.case.id != failure.id else ""
    return Finding(
        after.case.id,
        failure.title + variant,
        fix=advice[0] if advice else "",
        other_fixes=tuple(advice[1:]),
        kind="known failure",
        detail="; ".join(filter(None, why)),
        evidence=evidence,
        certain=not variant,
    )
