"""Diagnoses as matches, and their place beside the catalogue's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from torchmatrix.explain import moves
from torchmatrix.explain.cleaning import Line, quoted
from torchmatrix.explain.diagnoses.installers import conflict_among_versions
from torchmatrix.explain.diagnoses.pairs import failed_together
from torchmatrix.explain.log_scan import Error, LogScan
from torchmatrix.explain.model import Match
from torchmatrix.explain.passages import MESSAGE_LINES
from torchmatrix.explain.scene import Scene
from torchmatrix.explain.symptoms import Diagnosis, Sighting

# A list of maybes helps nobody.
_MOST_MATCHES = 3


def with_diagnoses(
    recorded: Sequence[Match], scan: LogScan, fatal: Error | None, *, has_an_ending: bool
) -> list[Match]:
    """Add what can be reasoned from the log's symptoms to the catalogue's matches.

    Symptoms beside the error that ended the job count only if that error is not explained.
    """
    matches, scene = list(recorded), scan.scene
    at_the_root = (fatal.sightings if fatal else []) if has_an_ending else scan.sightings

    def is_explained() -> bool:
        return any(match.is_root_cause for match in matches)

    def add(sightings: Iterable[Sighting], *, is_root_cause: bool) -> None:
        for seen, diagnosis in _diagnosed(sightings, scene):
            twin = next((m for m in recorded if m in matches and _is_in(seen, m)), None)
            if twin:
                matches[matches.index(twin)] = _joined(twin, diagnosis)
            elif len(matches) < _MOST_MATCHES and not any(
                match.id == diagnosis.id or _is_in(seen, match) for match in matches
            ):
                matches.append(_as_match(diagnosis, seen.line, is_root_cause))

    add((seen for seen in at_the_root if not seen.symptom.is_last_resort), is_root_cause=True)
    if not is_explained():
        others = [seen for seen in scan.sightings if seen not in at_the_root]
        # An installer's or a compiler's last error only sums up what came before it.
        is_summed_up = bool(fatal and fatal.is_from_a_tool)
        specific = [seen for seen in others if not seen.symptom.is_last_resort]
        add(specific, is_root_cause=is_summed_up)
    if not is_explained():
        add((seen for seen in at_the_root if seen.symptom.is_last_resort), is_root_cause=True)
    if fatal and not any(match.certain for match in matches):
        seen = failed_together(scene, fatal.line.text, is_unexplained=not matches)
        if found := seen or (None if matches else conflict_among_versions(scene)):
            matches.insert(0, _as_match(found, fatal.line, is_root_cause=True))
    return matches


def _diagnosed(sightings: Iterable[Sighting], scene: Scene) -> Iterator[tuple[Sighting, Diagnosis]]:
    """One diagnosis for each exception, and for each other line. Those with frames come first."""
    done: set[int | str] = set()
    for seen in sorted(sightings, key=lambda each: not each.frames):
        place = id(seen.passage) if seen.is_raised else seen.line.number
        if not {place, seen.found[0]} & done and (diagnosis := seen.symptom.diagnose(seen, scene)):
            done |= {place, seen.found[0]}
            yield seen, diagnosis


def _is_in(seen: Sighting, match: Match) -> bool:
    """Whether both are about one message."""
    error = seen.passage.error if seen.is_raised else None
    is_one_error = error and 0 <= match.line - error.number <= MESSAGE_LINES
    return bool(is_one_error or match.line == seen.line.number or seen.found[0] in match.text)


def _joined(record: Match, diagnosis: Diagnosis) -> Match:
    """The record's own ranges were measured. Where it has none, the diagnosis knows more."""
    own = _as_match(diagnosis, Line(record.line, ""), record.is_root_cause)
    if diagnosis.overrules and not record.certain:
        return replace(own, text=record.text, rank=record.rank)
    if not record.move:
        kept = ("id", "text", "rank", "workarounds", "sources")
        return replace(own, **{name: getattr(record, name) for name in kept})
    if not diagnosis.certain or _moved_by(record.move) & _moved_by(diagnosis.move):
        return record
    others = dict.fromkeys([record.fix, *own.alternatives, *record.alternatives])
    return replace(record, fix=own.fix, alternatives=[line for line in others if line != own.fix])


def _moved_by(ranges: Sequence[str]) -> set[str]:
    return {need[0] for need in map(moves.requirement, ranges) if need}


def _as_match(diagnosis: Diagnosis, line: Line, is_root_cause: bool) -> Match:
    certain = diagnosis.certain and is_root_cause
    alternatives = dict.fromkeys(filter(None, diagnosis.alternatives))
    return Match(
        id=diagnosis.id,
        title=diagnosis.title,
        fix=diagnosis.fix,
        alternatives=[each for each in alternatives if each != diagnosis.fix],
        certain=certain,
        is_root_cause=is_root_cause,
        line=line.number,
        rank=line.rank,
        text=quoted(line.text),
        cause=diagnosis.cause,
        other_causes=() if diagnosis.certain else diagnosis.other_causes,
        affected=diagnosis.affected,
        versions_say="",
        workarounds=(),
        move=diagnosis.move,
        nearest_green=None,
        sources=(),
    )
