"""doctor's report, as text for a terminal."""

import textwrap
from collections.abc import Iterator

from torchmatrix.doctor.distributed.blame import describe_ranks
from torchmatrix.doctor.model import Diagnosis
from torchmatrix.findings import Finding

_DETAIL_LINES = 8


def diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    """Yield the report. The problems come last, where a terminal leaves them in sight."""
    yield diagnosis.python
    if diagnosis.versions:
        yield ", ".join(f"{name} {version}" for name, version in diagnosis.versions.items())
    yield from describe_ranks(diagnosis.ranks)
    known = [each for each in diagnosis.findings if each.kind == "known failure"]
    if known:
        yield "\nKnown failures of these versions, which matter only if your code triggers them:"
    for finding in known:
        yield f"  {finding.id} ({finding.evidence}): {finding.message}\n      {finding.fix}"
    for finding in (each for each in diagnosis.findings if each.kind == "note"):
        yield from _finding(finding)
    for finding in diagnosis.problems:
        yield from _finding(finding)
    for each in diagnosis.unchecked:
        yield f"\nNot checked: {each.what}: {each.why}"
    yield f"\n{_summary(diagnosis)}"


def _finding(finding: Finding) -> Iterator[str]:
    yield f"\n{finding.kind.capitalize()}: {finding.id}"
    yield textwrap.indent(finding.message, "  ")
    lines = [line for line in finding.detail.splitlines() if "<frozen " not in line]
    # A traceback ends with its innermost frame, where a stack or a list starts with it.
    is_traceback = finding.detail.startswith("Traceback")
    for line in lines[-_DETAIL_LINES:] if is_traceback else lines[:_DETAIL_LINES]:
        yield f"    | {line[:300]}"
    yield f"  Fix: {finding.fix}"


def _summary(diagnosis: Diagnosis) -> str:
    if problems := diagnosis.problems:
        ids = ", ".join(dict.fromkeys(each.id for each in problems))
        return f"{len(problems)} {'problem' if len(problems) == 1 else 'problems'}: {ids}."
    if diagnosis.unchecked:
        return "No problem was found, but not everything could be checked."
    if diagnosis.ranks:
        return f"Rendezvous, barrier and all-reduce passed on {diagnosis.backend}."
    if any(each.id in ("no-gpu", "cpu-build") for each in diagnosis.findings):
        return "No problem was found on the CPU. torch sees no GPU here."
    return "No problem was found."
