"""What becomes of each use on one side, once its guard is taken into account."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.project.code.handlers import PERHAPS
from torchmatrix.project.code.model import (
    INSTANCE,
    LEFT_NONE,
    STAR,
    UNBOUND,
    Lookup,
    Scan,
    Use,
    dotted,
)
from torchmatrix.releases.names import NameIndex, View
from torchmatrix.uses import matching_failures
from torchmatrix.uses.across_releases import AcrossReleases
from torchmatrix.uses.lookups import Answer, EnvironmentFacts, raising
from torchmatrix_probe.records.cases import KnownFailure

State = Literal[
    "works", "fails", "may fail", "caught", "skipped", "covered", "unknown", "unindexed"
]
# By package, and then by each spelling of the name.
UsesByName = Mapping[str, Mapping[str, Sequence[Use]]]
# The only attributes that transformers makes on request: special tokens, and a configuration's.
_MADE_ON_REQUEST = re.compile(r"transformers\..*\.[a-z]\w*_token(_id)?")
OF_A_CONFIGURATION = re.compile(r"transformers\..*Config\.\w+")
_ANY_CONFIGURATION = ("transformers", "PretrainedConfig", INSTANCE)


class Outcome(NamedTuple):
    """What becomes of one use. `skipped`: it does not run. `covered`: it fails where the
    name is imported or its value is made, and is reported there.
    """

    state: State
    answer: Answer
    # When the catalogue says that it fails, and the environment cannot show it.
    failure: KnownFailure | None = None
    evidence: str = "measured"


@dataclass(frozen=True)
class Side:
    """One side of a move, and what becomes of each of the scan's uses there."""

    facts: EnvironmentFacts
    index: AcrossReleases
    uses: Sequence[Use]
    outcomes: Sequence[Outcome]

    @cached_property
    def undecided(self) -> UsesByName:
        """The uses that run and that a known failure may yet concern."""

        def is_undecided(state: State, answer: Answer) -> bool:
            is_open = state in ("works", "unknown", "unindexed")
            return is_open or (state != "skipped" and answer.state in ("absent", "refused"))

        return self._by_name(is_undecided)

    @cached_property
    def reached(self) -> UsesByName:
        """The uses that run, also those that fail, unless the project catches the error."""
        return self._by_name(lambda state, _: state not in ("skipped", "caught"))

    def _by_name(self, is_wanted: Callable[[State, Answer], bool]) -> UsesByName:
        found: dict[str, dict[str, list[Use]]] = {}
        spellings_of = cache(lambda uncalled: self.index.spellings_of(Lookup(*uncalled)))
        for use, (state, answer, *_) in zip(self.uses, self.outcomes, strict=True):
            if is_wanted(state, answer):
                for name in spellings_of(use.lookup[:3]):
                    found.setdefault(name.partition(".")[0], {}).setdefault(name, []).append(use)
        return found


def earlier_views(top_level: str, current: Side | None, candidate: Side) -> Sequence[View]:
    """A package's current release. If that is not known, releases from all through its life."""
    if current and current.index.view.has(top_level):
        return [current.index.view]
    return candidate.index.sample_of(top_level)


def outcomes_on(
    side: EnvironmentFacts,
    other: EnvironmentFacts | None,
    scan: Scan,
    knowledge: Knowledge,
    names: NameIndex,
) -> Side:
    """The outcome of each of the scan's uses on `side`, in their order."""
    index = AcrossReleases(names, side.versions)
    stubs = matching_failures.stubs_on(side.versions, knowledge)
    outcomes = []
    for use in scan.uses:
        answer = first = side.answers[use.lookup]
        is_imported = use.kind == "call" and use.lookup.imported == len(use.lookup.route)
        is_stopped = first.state == "gone" or not first.is_followed
        if (use.followed or is_imported) and use.kind != "test" and is_stopped:
            answer = index.beyond(use.lookup, first, use.followed)
        evidence = side.evidence if answer is first else "inferred"
        answer = _in_the_light_of(other, use, answer, index, scan)
        known = stubs.get(use.name) if use.kind == "call" and answer.state == "found" else None
        if known:
            answer = raising("stub", len(use.lookup.route) - 1, f"RuntimeError: {known[0].title}")
        state = _state(use, answer, side, scan)
        if state == "covered" and _is_left_without(use, answer, other, scan):
            state = "fails" if side.runs(use.guard) and not use.guard.catches else "may fail"
        outcomes.append(Outcome(state, answer, *known or (None, evidence)))
    return Side(side, index, scan.uses, outcomes)


def _in_the_light_of(
    other: EnvironmentFacts | None, use: Use, answer: Answer, index: AcrossReleases, scan: Scan
) -> Answer:
    """Some things count as failures only where another release shows that they need not be."""
    if answer.state == "found" and not answer.unloaded:
        return answer
    there = other.answers[use.lookup] if other else Answer("unknown")
    route = use.lookup.route
    is_guess = answer.is_tentative or (STAR in route and answer.at == route.index(STAR) + 1)
    is_blind = there.state in ("absent", "broken", "unknown", "unindexed")
    doubt = "nothing shows whether it worked before"
    if is_guess and answer.state in ("gone", "unknown"):
        is_missing = answer.state == "gone" or (route[0] == "transformers" and INSTANCE in route)
        if INSTANCE in route and _is_made_on_request(dotted(route[: answer.at + 1]), index, scan):
            return Answer("found")
        was_there: bool | None = there.state in ("found", "refused", "stub") and there.is_followed
        if is_missing and not was_there:
            was_there = index.once_existed(route[: answer.at + 1], use.lookup.modules)
        if was_there is None and is_blind and use.kind == "call":
            return replace(answer, state="unknown", error=f"it was not found, and {doubt}")
        if not was_there:
            return Answer("found", is_followed=False)
        if is_missing and answer.state == "unknown":
            return raising("gone", answer.at, f"AttributeError: no {route[answer.at]}")
    if answer.unloaded and there.state == "found" and not there.unloaded:
        parent, _, name = answer.unloaded.rpartition(".")
        error = f"AttributeError: module '{parent}' has no attribute '{name}'"
        return replace(raising("gone", parent.count(".") + 1, error), unloaded=answer.unloaded)
    if answer.refused and use.followed and not index.once_took(use.lookup, answer.refused):
        return Answer("found", is_followed=False)  # The value is of another class here.
    if answer.state == "refused" and not answer.refused and there.state != "found":
        # A count of arguments is easily misjudged.
        error = f"{answer.error}, and {doubt}"
        return replace(answer, state="unknown" if is_blind else "found", error=error)
    return answer


def _is_made_on_request(name: str, index: AcrossReleases, scan: Scan) -> bool:
    """A configuration gets what a config.json holds, which is seldom what all of them once had."""
    if not OF_A_CONFIGURATION.fullmatch(name):
        return bool(_MADE_ON_REQUEST.fullmatch(name))
    last = name.rpartition(".")[2]
    # Loading a configuration moves the settings of rotary embeddings into one dict.
    if not (last.startswith("rope_") or index.once_existed((*_ANY_CONFIGURATION, last), 1)):
        return True
    return any(re.search(rf"\.{last}\s*=[^=]", it) for it in scan.texts.values() if last in it)


def _state(use: Use, answer: Answer, side: EnvironmentFacts, scan: Scan) -> State:
    runs = side.runs(use.guard)
    if runs is False or use.kind == "test":
        return "skipped"
    if answer.state == "found":
        return "works"
    if answer.state == "unindexed":
        return "unindexed"
    route = use.lookup.route
    is_about_the_call = answer.state in ("stub", "refused") or answer.has_signature
    written_from = max(use.lookup.imported, use.followed)
    if use.kind != "import" and answer.at < written_from and not is_about_the_call:
        return "covered"
    if answer.state == "unknown":
        return "unknown"
    if use.kind == "assignment" and answer.at == len(route) - 1:
        return "skipped"
    if use.guard.catches.intersection(answer.raises):
        return "caught"
    same = scan.by_package[route[0]].get(dotted(route[: answer.at + 1]), ())
    patches = [it for it in same if it.kind == "assignment" and side.runs(it.guard) is not False]
    patches = [it for it in patches if it.file != use.file or it.line < use.line or use.in_function]
    if any(scan.run_together(patch.file, use.file) for patch in patches):
        return "skipped"
    is_perhaps_caught = any(PERHAPS + it in use.guard.catches for it in answer.raises)
    return "fails" if runs and not (patches or is_perhaps_caught) else "may fail"


def _is_left_without(use: Use, answer: Answer, other: EnvironmentFacts | None, scan: Scan) -> bool:
    """The `try` around its import hides the error, which comes when the name is used."""
    if use.followed:
        return False
    if LEFT_NONE in use.guard.tests:
        whole = use.lookup.route[: use.lookup.imported]
        same = scan.by_package[whole[0]].get(dotted(whole), ())
        read = [it for it in same if it.kind == "attribute" and LEFT_NONE in it.guard.tests]
        if any(it.file == use.file for it in read):
            return False  # As in `if name is not None`.
    elif UNBOUND not in use.guard.tests:
        return False
    if other:
        return other.answers[use.lookup].state == "found"
    return answer.state != "absent"
