"""The known failures that apply to these versions."""

import os
from collections.abc import Collection, Iterator, Mapping

from torchmatrix.evidence.compatibility import bundled_judge
from torchmatrix.evidence.judging import pins_that_matter
from torchmatrix.evidence.knowledge import Judgement, Knowledge
from torchmatrix.evidence.nearest_working import working_alternatives
from torchmatrix.findings import Finding
from torchmatrix.versions import release
from torchmatrix_probe.records.cases import KnownFailure
from torchmatrix_probe.records.conditions import circumstances
from torchmatrix_probe.runner.host import host_facts

_GRADES = ("measured", "inferred", "reported")


def examine_versions(versions: Mapping[str, str], knowledge: Knowledge) -> Iterator[Finding]:
    """Yield the known failures of these versions on this host, with its variables."""
    failing: dict[str, list[Judgement]] = {}
    every = knowledge.judge({**versions, **host_facts(os.environ), **circumstances(os.environ)})
    for judgement in every:
        if judgement.state == "fails":
            failing.setdefault(judgement.failure.id, []).append(judgement)
    for id, judgements in sorted(failing.items()):
        best = min(judgements, key=lambda each: (each.case.id != id, _GRADES.index(each.evidence)))
        yield Finding(
            id,
            best.failure.title,
            fix_for(best.failure, knowledge),
            "known failure",
            f"{best.failure.cause}\n{best.case.id}: {best.why}",
            best.evidence,
        )
    yield from _failed_together(versions, failing.keys())
    matter = {name for each in every for name in pins_that_matter(each.case) if name in versions}
    newest = knowledge.newest
    if beyond := sorted(n for n in matter & newest.keys() if release(n, versions[n]) > newest[n]):
        yield Finding(
            "newer-than-measured",
            f"Newer than any that torchmatrix has measured, so other failures may apply: "
            f"{', '.join(f'{name} {versions[name]}' for name in beyond)}.",
            "Measure them: torchmatrix run --python PATH",
            "note",
        )


def _failed_together(versions: Mapping[str, str], listed: Collection[str]) -> Iterator[Finding]:
    """The checks of the grid that failed on these releases, unless their record is listed."""
    judge = bundled_judge()
    for reason, own in judge.failed_checks(versions):
        if reason.failure not in listed:
            ways = " or ".join(map(str, working_alternatives(own, judge)))
            yield Finding(
                reason.failure or f"fails-together[{reason.package}]",
                reason.message,
                f"Install {ways}." if ways else "",
                "known failure",
                reason.error,
                reason.evidence,
            )


def fix_for(failure: KnownFailure, knowledge: Knowledge) -> str:
    """Put a known failure's workarounds and upgrades into one line of advice."""
    workarounds = sorted(knowledge.workarounds(failure.id), key=lambda each: not each.tested)
    changes = [each.text for each in workarounds[:1]]
    moves = [f"Install {' or '.join(failure.move)}."] if failure.move else []
    # A package that does not import is better mended than worked around.
    mending = [*moves, *failure.advice] if failure.blocks else []
    tested = [each.text for each in workarounds[:1] if each.tested]
    ways = [*mending, *tested] if mending else [*changes, *failure.advice[:2], *moves]
    return " Or: ".join(ways) or f"Avoid {knowledge.affected(failure.id)}."
