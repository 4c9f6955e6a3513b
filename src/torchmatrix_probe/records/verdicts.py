"""What an attempt at a case amounts to, and whether that is a surprise."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Mapping

from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.conditions import as_writer
from torchmatrix_probe.records.reasons import Reason

PASS = "pass"
KNOWN_FAILURE = "known failure"
OTHER_FAILURE = "other failure"
HANG = "hang"
CRASH = "crash"
FLAKY = "flaky"
BLOCKED = "blocked"
NOT_RUN = "not run"
UNINSTALLABLE = "uninstallable"
ERROR = "error"

FAILURES = (KNOWN_FAILURE, OTHER_FAILURE, HANG, CRASH)
# The test itself said that it would fail: pytest's xfail.
DECLARED_FAILURE = "declared failure"

# In a detail, this comes between the traceback and what the case printed.
OUTPUT = "\n\nOutput:\n"

_HOST_FAULT = re.compile(
    r"^(MemoryError\b|\w+: \[Errno (12|28|122)\]|\w+: .*DefaultCPUAllocator: can't allocate)", re.M
)


@dataclass(frozen=True)
class Observation:
    """One attempt. A failure is an OTHER_FAILURE here, until it is `judged`."""

    outcome: str
    message: str = ""
    # Every exception's type and text, with no source lines for a signature to match by accident.
    errors: str = ""
    detail: str = ""
    seconds: float = 0.0
    # False when running the case alone would not be the same experiment.
    repeatable: bool = True
    forked: bool = False
    reason: Reason | None = None
    # The name, by content, of the file that it wrote for other stacks.
    wrote: str = ""
    # Its date, when it comes from the result cache.
    measured: str = ""


def judged(case: Case, seen: Observation) -> Observation:
    """Tell a known failure, and a fault of the host, from any other failure."""
    if seen.outcome != OTHER_FAILURE:
        return seen
    if case.failure and case.failure.matches(seen.errors):
        return replace(seen, outcome=KNOWN_FAILURE)
    return replace(seen, outcome=ERROR) if _HOST_FAULT.search(seen.errors) else seen


def with_the_writers(case: Case, versions: Mapping[str, str]) -> Mapping[str, str]:
    """Add the writing stack's versions, as `writer:NAME`, for a case that reads its file."""
    if not case.given:
        return versions
    return {**versions, **as_writer(case.given.versions)}


def is_surprise(verdict: str, expected_to_fail: bool) -> bool:
    """Whether a verdict contradicts what the case's record expects."""
    if verdict == PASS:
        return expected_to_fail
    if verdict == KNOWN_FAILURE:
        return not expected_to_fail
    return verdict in (OTHER_FAILURE, HANG, CRASH, UNINSTALLABLE)
