"""Name the known failures in a log, and say what to do about them."""

import io
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import IO

from torchmatrix.errors import InputError
from torchmatrix.evidence.judging import describe, pins_that_matter
from torchmatrix.evidence.knowledge import Knowledge, WorkingStack, bundled_knowledge
from torchmatrix.explain.clues import Clue
from torchmatrix.explain.log_scan import Error, LogScan
from torchmatrix.explain.matching import Hit
from torchmatrix.explain.model import Explanation, LoggedError, Match, Remedy, RuledOut
from torchmatrix.explain.stalls import STALL
from torchmatrix.families import CORE
from torchmatrix.versions import minor
from torchmatrix_probe.records import conditions
from torchmatrix_probe.records.cases import KnownFailure
from torchmatrix_probe.redaction import without_secrets

_LONGEST_QUOTE = 400
# A job that writes this much after an error has survived it.
_LINES_OF_A_SURVIVOR = 1000
_RETYPED = (
    "The message is not as a program prints it: it is retyped or cut short, and may be another "
    "error. Give the whole traceback to tell."
)


def explain(log: str | bytes | os.PathLike[str] | IO[bytes]) -> Explanation:
    """Name the known failures in a log, and find the error that ended the job.

    `log` is the text itself, a `Path`, or a binary stream. A string is never a file's name.
    """
    knowledge = bundled_knowledge()
    scan = _scan(log, knowledge)
    versions, conflicts = scan.versions.settle(_torchvision_pairs(knowledge))
    clues = [_quoted_clue(clue) for clue in scan.clues]
    fatal, death = _what_ended_the_job(scan, clues)
    judged = [
        _match(hit, is_root_cause, versions, scan, knowledge)
        for hit, is_root_cause in _relevant_hits(scan, fatal, death)
    ]
    matches = [each for each in judged if isinstance(each, Match)]
    matches.sort(key=lambda match: (not match.is_root_cause, not match.certain, match.line))
    return Explanation(
        matches=matches,
        root_cause=_root_cause(fatal, death, matches),
        errors=[_logged(error, matches) for error in scan.errors],
        ruled_out=[each for each in judged if isinstance(each, RuledOut)],
        versions=versions,
        conflicts=conflicts,
        clues=clues,
        stall=None if _ends_in_its_own_error(scan, fatal, matches) else STALL,
    )


def _scan(log: str | bytes | os.PathLike[str] | IO[bytes], knowledge: Knowledge) -> LogScan:
    scan = LogScan(knowledge.failures.values(), _packages(knowledge))
    if isinstance(log, str):
        log = log.encode(errors="replace")
    if isinstance(log, os.PathLike):
        try:
            with open(log, "rb") as file:
                scan.read(file, os.fspath(log))
        except OSError as error:
            raise InputError(f"{os.fspath(log)}: {error.strerror}") from None
    else:
        scan.read(io.BytesIO(log) if isinstance(log, bytes) else log, "the log")
    return scan


def _what_ended_the_job(scan: LogScan, clues: Sequence[Clue]) -> tuple[Error | None, Clue | None]:
    """The error that the job did not survive, and the first sign that a process was killed."""
    endings = [clue for clue in clues if clue.kind != "stack"]
    death = next((clue for clue in endings if clue.kind == "death"), None)
    fatal = scan.fatal
    if fatal and endings and endings[0].line > fatal.line.number + _LINES_OF_A_SURVIVOR:
        fatal = None
    # Only a death settles it: a crashed rank's buffered steps are printed after its traceback.
    if fatal and death and death.line > fatal.line.number and scan.trained_after(fatal.line):
        fatal = None
    return fatal, death


def _relevant_hits(
    scan: LogScan, fatal: Error | None, death: Clue | None
) -> Iterator[tuple[Hit, bool]]:
    """Each hit that is worth reporting, and whether it is the root cause."""
    at_the_root = {hit.failure.id for hit in (*fatal.hits, *fatal.chained_hits)} if fatal else set()
    has_an_ending = fatal or any(clue.kind != "stack" for clue in scan.clues)
    for hit in scan.hits:
        if hit.strength != "stall":
            yield hit, hit.failure.id in at_the_root or not has_an_ending
        elif not (fatal or death or scan.trained_after(hit.line)):
            yield hit, True


def _root_cause(
    fatal: Error | None, death: Clue | None, matches: Sequence[Match]
) -> LoggedError | None:
    if fatal:
        named = next((match.id for match in matches if match.is_root_cause), None)
        return replace(_logged(fatal.cause or fatal, matches), failure=named)
    return LoggedError(death.text, death.line, death.rank, None) if death else None


def _ends_in_its_own_error(scan: LogScan, fatal: Error | None, matches: Sequence[Match]) -> bool:
    if fatal:
        is_last = scan.last_line < fatal.line.number + _LINES_OF_A_SURVIVOR
        return is_last and not scan.trained_after(fatal.line)
    # A pasted message, unlike a warning at the start of a job, is near the log's end.
    return any(
        match.certain and match.is_root_cause and scan.last_line < match.line + 10
        for match in matches
    )


def _match(
    hit: Hit,
    is_root_cause: bool,
    versions: Mapping[str, str],
    scan: LogScan,
    knowledge: Knowledge,
) -> Match | RuledOut:
    failure = hit.failure
    is_excluded, versions_say = _by_the_versions(failure.id, versions, knowledge)
    if is_excluded and scan.versions.unreleased:
        released = {n: v for n, v in versions.items() if n not in scan.versions.unreleased}
        is_excluded, versions_say = _by_the_versions(failure.id, released, knowledge)
    if is_excluded and hit.strength != "certain":
        # A person may misremember, so their word casts doubt and rules nothing out.
        unsure = {*scan.versions.only_in_prose, *scan.versions.unreleased}
        printed = {name: version for name, version in versions.items() if name not in unsure}
        if _by_the_versions(failure.id, printed, knowledge)[0]:
            return RuledOut(failure.id, versions_say, failure.other_causes)
    doubts = [_RETYPED] if hit.strength == "retyped" else []
    certain = hit.strength == "certain" and not is_excluded
    tried = [
        Remedy(each.text, each.cost, each.tested, each.tested_on_stand_in, each.case.id)
        for each in knowledge.workarounds(failure.id)
    ]
    tried.sort(key=lambda remedy: not remedy.tested)
    affected, green = _where(failure, scan.shows_the_plain_form(failure), versions, knowledge)
    return Match(
        id=failure.id,
        title=failure.title,
        certain=certain,
        is_root_cause=is_root_cause,
        line=hit.line.number,
        rank=hit.line.rank,
        text=_quoted(hit.line.text),
        cause=failure.cause,
        other_causes=() if certain else (*doubts, *failure.other_causes),
        affected=affected,
        versions_say=versions_say,
        workarounds=[*tried, *(Remedy(text, "", tested=False) for text in failure.advice)],
        move=failure.move,
        # With nothing to move, as for a vendor's patch, no pins are a cure.
        nearest_green=green if failure.move else None,
        sources=failure.sources,
    )


def _where(
    failure: KnownFailure, is_plain: bool, versions: Mapping[str, str], knowledge: Knowledge
) -> tuple[str, WorkingStack | None]:
    """The affected versions and the nearest green: of every form, unless the log shows which."""
    cases = knowledge.cases_of(failure.id)
    plain = next((case for case in cases if case.id == failure.id), None)
    affected = knowledge.affected(failure.id)
    if is_plain and plain and knowledge.judge_case(plain, versions).state != "passes":
        others = [case for case in cases if case.fails_on != plain.fails_on]
        kept = [case for case in knowledge.cases if case not in others]
        knowledge = knowledge.with_cases(kept)
    elif failure.plain_form:
        affected = describe([condition for case in cases for condition in case.fails_on])
    return affected, knowledge.nearest_working_stack(versions, [failure.id])


def _by_the_versions(
    failure_id: str, versions: Mapping[str, str], knowledge: Knowledge
) -> tuple[bool, str]:
    """Whether they exclude it, and why. A vendor's patch shows in no version."""
    cases = [case for case in knowledge.cases_of(failure_id) if case.fails_on]
    names = dict.fromkeys(name for case in cases for name in conditions.names_in(case))
    held = ", ".join(f"{name} {versions[name]}" for name in names if name in versions)
    if not held:
        return False, ""
    # A log seldom says where its torch came from.
    facts = {**versions, conditions.CONDA_BUILD: "unknown"}
    judgements = [knowledge.judge_case(case, facts) for case in cases]
    if failing := next((each for each in judgements if each.state == "fails"), None):
        return False, f"It fails on the log's {held} ({failing.evidence})."
    if all(each.state == "passes" for each in judgements):
        return True, f"It does not happen on the log's {held} ({judgements[0].evidence})."
    return False, ""


def _packages(knowledge: Knowledge) -> set[str]:
    named = {name for case in knowledge.cases for name in (*pins_that_matter(case), *case.needs)}
    return {*CORE, *named, *conditions.HOST}


def _torchvision_pairs(knowledge: Knowledge) -> dict[str, set[str]]:
    pairs = defaultdict(set)
    for held in (stack.versions for stack in knowledge.stacks):
        if "torch" in held and "torchvision" in held:
            pairs[minor(held["torchvision"])].add(minor(held["torch"]))
    return pairs


def _logged(error: Error, matches: Sequence[Match]) -> LoggedError:
    shown = {hit.failure.id for hit in error.hits}
    failure = next((match.id for match in matches if match.id in shown), None)
    line = error.line
    return LoggedError(_quoted(line.text), line.number, line.rank, failure, error.is_consequence)


def _quoted_clue(clue: Clue) -> Clue:
    return replace(clue, text=_quoted(clue.text), meaning=_quoted(clue.meaning))


def _quoted(text: str) -> str:
    text = without_secrets(" ".join(text[:20_000].split()))
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
